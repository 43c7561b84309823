// cells/fl_mac.sv for constant weights, by distributed arithmetic. It has no multipliers, and no
// port for the weights, which are in the tables of fl_table_dot.
//
// It gathers the BEATS steps of a sum. While the next are gathered, it goes through the bits of all
// those operands at once, DIGIT_BITS at a time from the lowest. So only whole sums appear.
//
// Latency LATENCY from the last step of a sum. No combinational path between the ports.
`default_nettype none

module fl_table_mac #(
  parameter int PIXELS = 1,      // vectors that share their weights
  parameter int WAYS = 1,        // vectors of a pixel, each with weights of its own
  parameter int PE = 1,          // sums of each vector
  parameter int SIMD = 1,        // operands of each vector in a step
  parameter int BEATS = 1,       // steps in every sum
  parameter int FOLDS = 1,       // sums until the weights repeat, at most 16
  parameter int X_BITS = 1,      // of an operand
  parameter bit X_SIGNED = 0,    // operands are two's complement
  parameter int SUM_BITS = 8,    // of a sum
  parameter int TABLE_MAX = 1,   // the greatest entry of a table
  parameter TABLES = 0,          // [way][PE], each as fl_table_dot takes them
  parameter STARTS = 0,          // likewise
  parameter int LATENCY = 5      // cycles from the last step to `sums`
) (
  input  wire  clk, rst, valid, last,
  input  wire  [PIXELS*WAYS*SIMD*X_BITS-1:0] x,
  output logic [PIXELS*WAYS*PE*SUM_BITS-1:0] sums
);
  localparam int DIGIT_BITS = (X_BITS + BEATS - 1) / BEATS;
  localparam int DIGITS = (X_BITS + DIGIT_BITS - 1) / DIGIT_BITS;
  localparam int OPERANDS = BEATS * SIMD, BEAT_BITS = SIMD * X_BITS;
  localparam int FOLD_BITS = FOLDS > 1 ? $clog2(FOLDS) : 1, INPUTS = 5 - $clog2(FOLDS);
  localparam int COLUMNS = ($clog2(TABLE_MAX + 1) + 1) / 2 * 2;
  localparam int ROW_BITS = (OPERANDS + INPUTS - 1) / INPUTS * COLUMNS * 32;  // of TABLES
  // Holding the operands, choosing a digit, the tables and the tree's last adder take a cycle each.
  localparam int LEVELS = LATENCY - DIGITS - 4;
  // Inverting the sign bit makes an operand unsigned. STARTS take off what that adds.
  localparam logic [X_BITS-1:0] SIGN = X_BITS'(X_SIGNED) << (X_BITS - 1);

  logic [(DIGITS > 1 ? $clog2(DIGITS) : 1)-1:0] digit;
  logic [FOLD_BITS-1:0] next_fold, held_fold, table_fold, start_fold;
  logic starts;

  fl_counter #(.COUNT(DIGITS)) digits (.clk, .rst(last), .step(1'b1), .value(digit), .last());
  fl_counter #(.COUNT(FOLDS)) folds (.clk, .rst, .step(last), .value(next_fold), .last());
  always_ff @(posedge clk) begin
    if (last) held_fold <= next_fold;
    table_fold <= held_fold;
  end
  fl_delay #(.WIDTH(1 + FOLD_BITS), .CYCLES(LEVELS + 4)) first_digit (
    .clk, .rst(1'b0), .d({last, next_fold}), .q({starts, start_fold}));

  for (genvar v = 0; v < PIXELS * WAYS; v++) begin : gen_vector
    logic [BEATS*BEAT_BITS-1:0] gathered, held;
    logic [DIGIT_BITS*OPERANDS-1:0] chosen, planes;
    wire [DIGITS*DIGIT_BITS*OPERANDS-1:0] all_planes;
    wire [BEATS*BEAT_BITS-1:0] so_far =
        (BEATS * BEAT_BITS)'({x[v*BEAT_BITS +: BEAT_BITS], gathered} >> BEAT_BITS);

    always_ff @(posedge clk) begin
      if (valid) gathered <= so_far;
      if (last) held <= so_far;
      planes <= chosen;
    end
    for (genvar i = 0; i < OPERANDS; i++) begin : gen_operand
      wire [X_BITS-1:0] operand = held[i*X_BITS +: X_BITS] ^ SIGN;
      wire [DIGITS*DIGIT_BITS-1:0] whole_digits = (DIGITS * DIGIT_BITS)'(operand);
      for (genvar b = 0; b < DIGITS * DIGIT_BITS; b++) begin : gen_bit
        assign all_planes[b*OPERANDS + i] = whole_digits[b];
      end
    end
    fl_choose #(.WIDTH(DIGIT_BITS * OPERANDS), .WAYS(DIGITS)) choice (
      .x(all_planes), .way(digit), .y(chosen));

    for (genvar p = 0; p < PE; p++) begin : gen_pe
      localparam int ROW = (v % WAYS) * PE + p;
      fl_table_dot #(.OPERANDS(OPERANDS), .DIGIT_BITS(DIGIT_BITS), .DIGITS(DIGITS), .FOLDS(FOLDS),
                     .SUM_BITS(SUM_BITS), .TABLE_MAX(TABLE_MAX), .LEVELS(LEVELS),
                     .TABLES(TABLES[ROW*ROW_BITS +: ROW_BITS]),
                     .STARTS(STARTS[ROW*FOLDS*SUM_BITS +: FOLDS*SUM_BITS]))
        dot (.clk, .planes, .table_fold, .starts, .start_fold,
             .sum(sums[(v*PE + p)*SUM_BITS +: SUM_BITS]));
    end
  end
endmodule

`default_nettype wire
