// Divides each row by its spread: LayerNorm if CENTRED, else RMSNorm. layers/parts/row_scale.py
// states the arithmetic, and bounds its error.
//
// As a row comes in, it is summed and stored. Serial units then find the inverse root of
//   spread = WEIGHT x (sum of squares) - (sum) ** 2 + EPSILON,
// and the row is replayed as (WEIGHT x element - sum) times that. Unless CENTRED, the sum is 0.
//
// Latency BEATS + SUMMARY_CYCLES + REPLAY_CYCLES + 1, one beat per cycle.
// No combinational path between the ports.
`default_nettype none

module fl_normalize #(
  parameter int LANES = 2,            // elements in a beat
  parameter int LENGTH = 5,           // elements in a row; its last beat may be part-filled
  parameter bit CENTRED = 1,          // the mean is taken off
  parameter int X_BITS = 4,           // of an input element
  parameter bit X_SIGNED = 0,         // those are two's complement
  parameter int SUM_BITS = 7,         // of a row's sum
  parameter int SPREAD_BITS = 12,     // of the spread's whole part; even
  parameter int EPSILON_BITS = 2,     // of its fraction; even
  parameter logic [SPREAD_BITS+EPSILON_BITS-1:0] EPSILON = 1,
  parameter int MOST_SHIFT = 4,       // pairs of leading zeros that a spread can have
  parameter int MANTISSA_BITS = 26,   // of its inverse root
  parameter int OPERAND_BITS = 9,     // of a deviation once it is shifted, and has lost...
  parameter int OPERAND_DROP = 0,     // ...these low bits
  parameter int Y_BITS = 28,          // of its product with the mantissa, which has lost...
  parameter int Y_DROP = 6,           // ...these
  parameter bit SQUARE_DSP = 0,       // the squares are made in DSP blocks
  parameter int SQUARE_PIECE = 4,     // see fl_long_multiply
  parameter int SQUARE_CYCLES = 1,    // its latency
  parameter bit PRODUCT_DSP = 0,      // the same three, for the results
  parameter int PRODUCT_PIECE = 4,
  parameter int PRODUCT_CYCLES = 3,
  parameter int TILE_BITS = 17,       // see fl_long_multiply
  parameter int SUMMARY_CYCLES = 71,  // from a row's last beat to its inverse root
  parameter int BUFFER_PLACES = 75,   // see fl_row_buffer
  parameter int PLACES = 9,           // of the output FIFO: see fl_landing
  parameter STYLE = "distributed"     // of the row buffer
) (
  input  wire  clk, rst,
  input  wire  x_valid,
  output logic x_ready,
  input  wire  [LANES*X_BITS-1:0] x_data,
  output logic y_valid,
  input  wire  y_ready,
  output logic [LANES*Y_BITS-1:0] y_data
);
  localparam int BEATS = (LENGTH - 1) / LANES + 1, LAST_LANES = LENGTH - (BEATS - 1) * LANES;
  localparam int WEIGHT = CENTRED ? LENGTH : 1, WEIGHT_BITS = $clog2(WEIGHT + 1);
  localparam int LEVELS = $clog2(LANES), SQUARES_BITS = 2 * X_BITS + LEVELS;
  localparam int SHIFT_BITS = MOST_SHIFT > 0 ? $clog2(MOST_SHIFT + 1) : 1;
  localparam int TERM_CYCLES = 1 + SQUARE_CYCLES + LEVELS + 1;
  localparam int SPREAD_CYCLES = TERM_CYCLES + 1 + (CENTRED ? SUM_BITS + 1 : 0);
  localparam int REPLAY_CYCLES = 3 + PRODUCT_CYCLES + 1;
  // No offset changes a centred row, so its elements are made unsigned.
  localparam bit SIGNED = X_SIGNED && !CENTRED;
  localparam logic [X_BITS-1:0] OFFSET = X_BITS'(X_SIGNED && CENTRED) << (X_BITS - 1);

  if (SUMMARY_CYCLES != SPREAD_CYCLES + 2 * MANTISSA_BITS + MOST_SHIFT + 2) begin : gen_bad_cycles
    SUMMARY_CYCLES_must_be_the_latency_of_the_statistics bad_parameters ();
  end

  // The terms that each beat adds to the sums.
  logic is_last;
  logic [LANES*X_BITS-1:0] elements;
  logic [LANES*2*X_BITS-1:0] squares;
  wire takes = x_valid && x_ready;

  for (genvar l = 0; l < LANES; l++) begin : gen_input_lane
    wire is_spare = l >= LAST_LANES && is_last;
    wire [X_BITS-1:0] element = elements[l*X_BITS +: X_BITS];
    always_ff @(posedge clk)
      elements[l*X_BITS +: X_BITS] <= is_spare ? '0 : x_data[l*X_BITS +: X_BITS] ^ OFFSET;
    fl_long_multiply #(.A_BITS(X_BITS), .A_SIGNED(SIGNED), .B_BITS(X_BITS), .B_SIGNED(SIGNED),
                       .PIECE_BITS(SQUARE_PIECE), .DSP(SQUARE_DSP), .TILE_BITS(TILE_BITS))
      square (.clk, .a(element), .b(element), .y(squares[l*2*X_BITS +: 2*X_BITS]));
  end

  logic [SQUARES_BITS-1:0] beat_squares;
  logic [SPREAD_BITS-1:0] weighted_squares, squares_term;
  fl_tree #(.COUNT(LANES), .X_BITS(2 * X_BITS), .Y_BITS(SQUARES_BITS)) square_tree (
    .clk, .x(squares), .y(beat_squares));
  fl_multiply #(.A_BITS(SQUARES_BITS), .B_BITS(WEIGHT_BITS), .Y_BITS(SPREAD_BITS)) weigh (
    .a(beat_squares), .b(WEIGHT_BITS'(WEIGHT)), .y(weighted_squares));
  always_ff @(posedge clk) squares_term <= weighted_squares;

  // The sums. They wrap, since only the spread has to fit.
  localparam logic [SPREAD_BITS-1:0] WHOLE_EPSILON = SPREAD_BITS'(EPSILON >> EPSILON_BITS);
  logic term_arrives, term_is_last, opens_row, sums_are_complete, has_spread;
  logic [SPREAD_BITS-1:0] sum_of_squares, spread;
  logic [SUM_BITS-1:0] row_sum;

  fl_delay #(.WIDTH(2), .CYCLES(TERM_CYCLES)) flight (
    .clk, .rst, .d({takes, takes && is_last}), .q({term_arrives, term_is_last}));
  always_ff @(posedge clk) begin
    if (rst || term_arrives) opens_row <= rst || term_is_last;
    if (term_arrives) sum_of_squares <= (opens_row ? WHOLE_EPSILON : sum_of_squares) + squares_term;
    sums_are_complete <= term_is_last;
  end

  if (CENTRED) begin : gen_centred
    logic [X_BITS+LEVELS-1:0] beat_sum, sum_term;
    logic [SUM_BITS-1:0] sum;
    logic [2*SUM_BITS-1:0] square_of_sum;
    logic [SPREAD_BITS-1:0] late_squares;

    fl_tree #(.COUNT(LANES), .X_BITS(X_BITS), .Y_BITS(X_BITS + LEVELS)) sum_tree (
      .clk, .x(elements), .y(beat_sum));
    fl_delay #(.WIDTH(X_BITS + LEVELS), .CYCLES(SQUARE_CYCLES + 1)) beside_squares (
      .clk, .rst(1'b0), .d(beat_sum), .q(sum_term));
    always_ff @(posedge clk) if (term_arrives) sum <= (opens_row ? '0 : sum) + SUM_BITS'(sum_term);
    fl_serial_square #(.BITS(SUM_BITS), .TAG_BITS(SPREAD_BITS), .SPACING(BEATS)) squarer (
      .clk, .start(sums_are_complete), .x(sum), .tag(sum_of_squares),
      .done(has_spread), .square(square_of_sum), .late_x(row_sum), .late_tag(late_squares));
    assign spread = late_squares - SPREAD_BITS'(square_of_sum);
  end else begin : gen_uncentred
    assign {has_spread, spread, row_sum} = {sums_are_complete, sum_of_squares, SUM_BITS'(0)};
  end

  localparam int RADICAND_BITS = SPREAD_BITS + EPSILON_BITS;
  localparam logic [RADICAND_BITS-1:0] FRACTION = EPSILON & ~({RADICAND_BITS{1'b1}} << EPSILON_BITS);
  logic [SUM_BITS-1:0] new_sum, sum;
  logic [SHIFT_BITS-1:0] new_shift, shift, late_shift;
  logic [MANTISSA_BITS-1:0] new_mantissa, mantissa, late_mantissa;

  fl_inverse_root #(.X_BITS(RADICAND_BITS), .BITS(MANTISSA_BITS), .MOST_SHIFT(MOST_SHIFT),
                    .TAG_BITS(SUM_BITS), .SPACING(BEATS)) inverse_root (
    .clk, .start(has_spread), .x(RADICAND_BITS'(spread) << EPSILON_BITS | FRACTION), .tag(row_sum),
    .mantissa(new_mantissa), .shift(new_shift), .late_tag(new_sum));

  // The replay.
  logic has_row, has_room;
  logic [LANES*X_BITS-1:0] replayed;
  logic [LANES*Y_BITS-1:0] results;
  wire replays = has_row && has_room;

  fl_row_buffer #(.WIDTH(LANES * X_BITS), .BEATS(BEATS),
                  .SUMMARY_BITS(SUM_BITS + SHIFT_BITS + MANTISSA_BITS), .DATA_CYCLES(1),
                  .SUMMARY_CYCLES(SUMMARY_CYCLES), .PLACES(BUFFER_PLACES), .STYLE(STYLE)) rows (
    .clk, .rst, .room(x_ready), .claim(takes), .claims_last(is_last), .data(elements),
    .summary({new_sum, new_shift, new_mantissa}), .ready(has_row), .step(replays),
    .y_data(replayed), .y_summary({sum, shift, mantissa}));
  always_ff @(posedge clk) late_shift <= shift;
  fl_delay #(.WIDTH(MANTISSA_BITS), .CYCLES(2)) beside_operands (
    .clk, .rst(1'b0), .d(mantissa), .q(late_mantissa));

  localparam int SHIFTED_BITS = OPERAND_BITS + OPERAND_DROP;
  localparam int PRODUCT_BITS = OPERAND_BITS + MANTISSA_BITS;
  localparam int DEVIATION_BITS = CENTRED ? SUM_BITS + 1 : X_BITS + 1;

  for (genvar l = 0; l < LANES; l++) begin : gen_output_lane
    logic [DEVIATION_BITS-1:0] weighted;
    logic signed [DEVIATION_BITS-1:0] deviation;
    logic [OPERAND_BITS-1:0] operand;
    logic signed [PRODUCT_BITS-1:0] product;
    wire [SHIFTED_BITS-1:0] shifted = SHIFTED_BITS'(deviation) << late_shift;
    // Both roundings are to odd, which needs no adder, and takes nothing but 0 to 0.
    wire operand_is_inexact = |(shifted & ~({SHIFTED_BITS{1'b1}} << OPERAND_DROP));
    wire result_is_inexact = |(product & ~({PRODUCT_BITS{1'b1}} << Y_DROP));

    fl_multiply #(.A_BITS(X_BITS), .A_SIGNED(SIGNED), .B_BITS(WEIGHT_BITS), .Y_BITS(DEVIATION_BITS))
      weigh (.a(replayed[l*X_BITS +: X_BITS]), .b(WEIGHT_BITS'(WEIGHT)), .y(weighted));
    fl_long_multiply #(.A_BITS(MANTISSA_BITS), .B_BITS(OPERAND_BITS), .B_SIGNED(1),
                       .PIECE_BITS(PRODUCT_PIECE), .DSP(PRODUCT_DSP), .TILE_BITS(TILE_BITS))
      scale (.clk, .a(late_mantissa), .b(operand), .y(product));
    always_ff @(posedge clk) begin
      deviation <= weighted - (CENTRED ? DEVIATION_BITS'(sum) : '0);
      operand <= shifted[OPERAND_DROP +: OPERAND_BITS] | OPERAND_BITS'(operand_is_inexact);
      results[l*Y_BITS +: Y_BITS] <= Y_BITS'(product >>> Y_DROP) | Y_BITS'(result_is_inexact);
    end
  end

  fl_landing #(.WIDTH(LANES * Y_BITS), .CYCLES(REPLAY_CYCLES), .PLACES(PLACES)) landing (
    .clk, .rst, .room(has_room), .claim(replays), .data(results), .y_valid, .y_ready, .y_data);
endmodule

`default_nettype wire
