// What fl_requantize computes, for one lane and a digit at a time, the lowest first.
//
// Each cycle adds x times a digit of the factor to what the earlier digits carry. The lowest digit
// of that is final: it takes the bias's digit, and joins the sum. So no adder is much wider than x.
//
// <FILES>_digits.mem has STORED words {bias digit, factor digit} for each of ROWS distinct
// channels. Both numbers are signed, and their higher digits repeat the sign. The bias's digits
// start at its BIAS_ZEROS-th. With fewer ROWS than FOLDS, <FILES>_rows.mem has the next row of
// each fold.
//
// One beat in STEPS cycles, and latency STEPS. No combinational path between the ports.
`default_nettype none

module fl_serial_requantize #(
  parameter int FOLDS = 1,         // beats until the same channel comes again
  parameter int X_BITS = 8,        // of an input
  parameter bit X_SIGNED = 0,      // inputs are two's complement
  parameter int DIGIT_BITS = 1,    // a power of two
  parameter int SUM_BITS = 18,     // these seven are as in fl_requantize
  parameter int DROPPED_BITS = 0,
  parameter int Y_BITS = 8,
  parameter int SHIFT = 0,
  parameter int GUARD_BITS = 0,
  parameter logic [7:0] DECREMENT = '0,
  parameter logic signed [SUM_BITS-SHIFT-1:0] LOW = '0, HIGH = '0,
  // The memories.
  parameter int ROWS = 1,          // see above
  parameter int STORED = 8,        // see above
  parameter int BIAS_ZEROS = 0,    // see above
  parameter int ROW_STRIDE = 8,    // addresses from a row to the next
  parameter int DIGIT_STRIDE = 1,  // and from a digit; one is 1, and the other a power of two
  parameter bit BLOCK = 0,         // the digits are in block RAM
  parameter DIGITS_COLUMNS = 0,    // the digits as fl_lut_rom's COLUMNS, if DIGITS_INLINE
  parameter bit DIGITS_INLINE = 0,
  parameter ROWS_COLUMNS = 0,      // likewise the rows, if ROWS_INLINE
  parameter bit ROWS_INLINE = 0,
  // The whole.
  parameter int STEPS = 23,        // cycles for each beat
  parameter FILES = ""             // the stem of the memory images' names
) (
  input  wire  clk, rst,
  input  wire  x_valid,
  output logic x_ready,
  input  wire  [X_BITS-1:0] x_data,
  output logic y_valid,
  input  wire  y_ready,
  output logic [Y_BITS-1:0] y_data
);
  localparam int DIGITS = (DROPPED_BITS + SUM_BITS + DIGIT_BITS - 1) / DIGIT_BITS;  // of the sum
  localparam int LEVELS = $clog2(DIGIT_BITS), PARTIAL_LATENCY = 1 + LEVELS;
  localparam int PARTIAL_BITS = X_BITS + DIGIT_BITS, STEP_BITS = $clog2(STEPS);
  localparam int FOLD_BITS = FOLDS > 1 ? $clog2(FOLDS) : 1, ROW_BITS = ROWS > 1 ? $clog2(ROWS) : 1;
  localparam int ALL_ROWS = ROWS * ROW_STRIDE, ALL_DIGITS = STORED * DIGIT_STRIDE;
  localparam int DEPTH = ALL_ROWS > ALL_DIGITS ? ALL_ROWS : ALL_DIGITS;
  localparam int ADDR_BITS = DEPTH > 1 ? $clog2(DEPTH) : 1;

  // Two cycles fetch the first digit, and two clamp the sum.
  if (STEPS != 2 + PARTIAL_LATENCY + DIGITS + 2) begin : gen_bad_steps
    STEPS_must_be_those_of_the_digits_and_the_pipeline bad_parameters ();
  end
  if (DIGIT_BITS != 2 ** LEVELS) begin : gen_bad_digit
    DIGIT_BITS_must_be_a_power_of_two bad_parameters ();
  end

  // Only the first step and the last can wait, so the arithmetic between them needs no enable.
  logic [STEP_BITS-1:0] step;
  logic [FOLD_BITS-1:0] fold;
  logic last;
  wire first = step == '0;
  wire finishes = last && !y_valid;
  wire advances = first ? x_valid : !last || finishes;
  assign x_ready = first;
  fl_counter #(.COUNT(STEPS)) steps (.clk, .rst, .step(advances), .value(step), .last);
  fl_counter #(.COUNT(FOLDS)) folds (.clk, .rst, .step(finishes), .value(fold), .last());

  logic [ROW_BITS-1:0] row;
  if (ROWS < FOLDS) begin : gen_shared_rows
    logic [ROW_BITS-1:0] next_row;
    fl_lut_rom #(.WIDTH(ROW_BITS), .DEPTH(FOLDS), .INLINE(ROWS_INLINE), .COLUMNS(ROWS_COLUMNS),
                 .FILE({FILES, "_rows.mem"})) rows (.clk, .addr(fold), .data(next_row));
    always_ff @(posedge clk) if (rst || finishes) row <= rst ? '0 : next_row;
  end else begin : gen_own_rows
    assign row = fold;
  end

  // Digit d is addressed in step d, and is in `factor_digit` two cycles later.
  logic [DIGIT_BITS-1:0] factor_word, bias_word, factor_digit, early_bias_digit, bias_digit;
  logic [X_BITS-1:0] x;
  wire [31:0] digit = 32'(step) % 2 ** $clog2(STORED);
  wire [ADDR_BITS-1:0] addr = ADDR_BITS'(32'(row) * ROW_STRIDE | digit * DIGIT_STRIDE);
  wire word_is_stored = step <= STEP_BITS'(STORED);
  fl_rom #(.WIDTH(2 * DIGIT_BITS), .DEPTH(DEPTH), .BLOCK(BLOCK), .INLINE(DIGITS_INLINE),
           .COLUMNS(DIGITS_COLUMNS), .FILE({FILES, "_digits.mem"}))
    digits (.clk, .addr, .data({bias_word, factor_word}));
  always_ff @(posedge clk) begin
    if (first) x <= x_data;
    factor_digit <= word_is_stored ? factor_word : {DIGIT_BITS{factor_digit[DIGIT_BITS-1]}};
    early_bias_digit <= word_is_stored ? bias_word : {DIGIT_BITS{early_bias_digit[DIGIT_BITS-1]}};
  end

  // x times a digit is a tree. A node of level k is x times 2^k of its bits.
  for (genvar k = 0; k <= LEVELS; k++) begin : gen_level
    for (genvar n = 0; n < DIGIT_BITS >> k; n++) begin : gen_node
      localparam int BITS = k > 0 ? X_BITS + 2 ** k : X_BITS;
      logic [BITS-1:0] value;
      wire [PARTIAL_BITS-1:0] extended = PARTIAL_BITS'($signed({X_SIGNED && value[BITS-1], value}));
      if (k == 0) begin : gen_bit
        always_ff @(posedge clk) value <= factor_digit[n] ? x : '0;
      end else begin : gen_pair
        localparam int HALF = 2 ** (k - 1);
        wire [BITS-1:0] lower = BITS'(gen_level[k-1].gen_node[2*n].extended);
        wire [BITS-HALF-1:0] upper = (BITS - HALF)'(gen_level[k-1].gen_node[2*n+1].extended);
        always_ff @(posedge clk) value <= {lower[BITS-1:HALF] + upper, lower[HALF-1:0]};
      end
    end
  end

  // Each register is cleared in the cycle before the first digit reaches it.
  logic clears_bias, clears_carries;
  fl_delay #(.CYCLES(1)) bias_start (.clk, .rst(1'b0), .d(first), .q(clears_bias));
  fl_delay #(.CYCLES(PARTIAL_LATENCY)) start (
    .clk, .rst(1'b0), .d(clears_bias), .q(clears_carries));
  fl_delay #(.WIDTH(DIGIT_BITS), .CYCLES(PARTIAL_LATENCY + BIAS_ZEROS)) bias_zeros (
    .clk, .rst(clears_bias), .d(early_bias_digit), .q(bias_digit));

  logic [X_BITS-1:0] carried;
  logic bias_carry;
  logic [DIGITS*DIGIT_BITS-1:0] sum_digits;
  wire [PARTIAL_BITS-1:0] product = gen_level[LEVELS].gen_node[0].extended
      + PARTIAL_BITS'($signed({X_SIGNED && carried[X_BITS-1], carried}));
  wire [DIGIT_BITS:0] sum_digit =
      {1'b0, product[DIGIT_BITS-1:0]} + {1'b0, bias_digit} + (DIGIT_BITS + 1)'(bias_carry);
  always_ff @(posedge clk) begin
    {carried, bias_carry} <=
        clears_carries ? '0 : {product[DIGIT_BITS +: X_BITS], sum_digit[DIGIT_BITS]};
    sum_digits <= (DIGITS * DIGIT_BITS)'({sum_digit[DIGIT_BITS-1:0], sum_digits} >> DIGIT_BITS);
  end

  // The sum is whole in the step before the last.
  localparam logic [SUM_BITS-1:0] ONES = {SUM_BITS{1'b1}};
  localparam logic [SUM_BITS-1:0] TIE_MASK = ~(ONES << SHIFT) & (ONES << GUARD_BITS);
  wire [SUM_BITS-1:0] sum = sum_digits[DROPPED_BITS +: SUM_BITS];
  wire tie = SHIFT > GUARD_BITS && (sum & TIE_MASK) == '0;
  logic [Y_BITS-1:0] rounded, capped;
  logic below, above, was_below;
  fl_round #(.FLOOR_BITS(SUM_BITS - SHIFT), .Y_BITS(Y_BITS), .DECREMENT(DECREMENT), .LOW(LOW),
             .HIGH(HIGH)) round (.floor(sum[SUM_BITS-1:SHIFT]), .tie, .rounded, .below, .above);

  // Each limit has a register of its own, whose set or reset then does the work of a multiplexer.
  always_ff @(posedge clk) begin
    if (!last) capped <= above ? Y_BITS'(HIGH) : rounded;
    if (!last) was_below <= below;
    if (finishes) y_data <= was_below ? Y_BITS'(LOW) : capped;
    y_valid <= !rst && (finishes || (y_valid && !y_ready));
  end
endmodule

`default_nettype wire
