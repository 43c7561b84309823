// Minus the logarithm of the Softmax of each row, in three passes that work on different rows.
//
//   1. Find the row's maximum.
//   2. Take each score's distance from that, and sum the exponentials of minus the distances.
//   3. Add the logarithm of the sum to each distance.
//
// An exponential comes from the table <FILES>_terms.mem, or with no table from an fl_exp2.
//
// Latency two rows and MAXIMUM_CYCLES + SUM_CYCLES + 3, one beat per cycle.
// No combinational path between the ports.
`default_nettype none

module fl_log_softmax #(
  parameter int COUNT = 4,                 // scores in a row
  parameter int LANES = 1,                 // scores in a beat
  parameter int X_BITS = 4,                // of a score
  parameter bit SIGNED = 0,                // scores are two's complement
  parameter logic [X_BITS-1:0] FLOOR = 0,  // the least that a row's maximum is taken to be
  parameter int DISTANCE_BITS = 4,         // of a distance, which saturates there
  parameter int Y_BITS = 27,               // of a result
  parameter int Y_FRACTION = 22,           // those of them below a distance's lowest
  parameter int TERM_FRACTION = 26,        // an exponential's bits after its point
  parameter int TABLE_SIZE = 16,           // the distances that have one in the table, or 0
  parameter bit TABLE_INLINE = 0,          // see fl_lut_rom
  parameter TABLE_COLUMNS = 0,             // likewise
  parameter logic [95:0] EXP_BITS = 0,     // the next three are fl_exp2's CURVE_ parameters
  parameter bit EXP_INLINE = 0,
  parameter EXP_COLUMNS = 0,
  parameter int LOGARITHM_BITS = 26,       // the next five are fl_logarithm's
  parameter OCTAVES = 0,
  parameter logic [95:0] LOG_BITS = {32'd12, 32'd22, 32'd30},
  parameter bit LOG_INLINE = 0,
  parameter LOG_COLUMNS = 0,
  parameter int MAXIMUM_CYCLES = 2,        // from a row's last step in pass 1 to its maximum
  parameter int SUM_CYCLES = 16,           // from that in pass 2 to the logarithm
  parameter STYLE = "distributed",         // of both row buffers: see fl_ram
  parameter FILES = ""                     // the stem of the memory images' names
) (
  input  wire  clk, rst,
  input  wire  x_valid,
  output logic x_ready,
  input  wire  [LANES*X_BITS-1:0] x_data,
  output logic y_valid,
  input  wire  y_ready,
  output logic [LANES*Y_BITS-1:0] y_data
);
  localparam int BEATS = (COUNT + LANES - 1) / LANES, LAST_LANES = COUNT - (BEATS - 1) * LANES;
  localparam int LEVELS = $clog2(LANES);
  localparam int DISTANCE_CYCLES = 3, EXP_CYCLES = TABLE_SIZE > 0 ? 1 : 9, LOGARITHM_CYCLES = 10;
  localparam int BEAT_SUM_CYCLES = DISTANCE_CYCLES + EXP_CYCLES + 1 + LEVELS;
  localparam int TERM_BITS = TERM_FRACTION + 1, SUM_WHOLE = $clog2(COUNT + 1);
  localparam int SUM_BITS = SUM_WHOLE + TERM_FRACTION, Y_WHOLE = Y_BITS - Y_FRACTION;
  // Inverting the sign bit makes signed scores compare and subtract as unsigned ones.
  localparam logic [X_BITS-1:0] SIGN = X_BITS'(SIGNED) << (X_BITS - 1);

  if (MAXIMUM_CYCLES != LEVELS + 2 || SUM_CYCLES != BEAT_SUM_CYCLES + 1 + LOGARITHM_CYCLES)
  begin : gen_bad_cycles
    the_CYCLES_must_be_those_of_the_pipelines bad_parameters ();
  end

  logic scores_ready, distances_room, distances_ready, output_room;
  wire takes = x_valid && x_ready;
  wire sums = scores_ready && distances_room;
  wire gives = distances_ready && output_room;

  // Pass 1. The flag `fresh` says that the next beat to reach a running result starts a row.
  logic takes_last, beat_maximum_valid, beat_maximum_last, maximum_fresh;
  logic [LANES*X_BITS-1:0] scores, replayed_scores;
  logic [X_BITS-1:0] beat_maximum, running_maximum, maximum;

  for (genvar l = 0; l < LANES; l++) begin : gen_score
    wire is_spare = takes_last && l >= LAST_LANES;
    always_ff @(posedge clk)
      scores[l*X_BITS +: X_BITS] <= is_spare ? '0 : x_data[l*X_BITS +: X_BITS] ^ SIGN;
  end
  fl_tree #(.COUNT(LANES), .X_BITS(X_BITS), .Y_BITS(X_BITS), .MAXIMUM(1)) maximum_tree (
    .clk, .x(scores), .y(beat_maximum));
  fl_delay #(.WIDTH(2), .CYCLES(1 + LEVELS)) beside_maximum_tree (
    .clk, .rst, .d({takes, takes_last}), .q({beat_maximum_valid, beat_maximum_last}));

  wire [X_BITS-1:0] maximum_so_far = maximum_fresh ? FLOOR ^ SIGN : running_maximum;
  always_ff @(posedge clk) begin
    if (rst || beat_maximum_valid) maximum_fresh <= rst || beat_maximum_last;
    if (beat_maximum_valid)
      running_maximum <= beat_maximum > maximum_so_far ? beat_maximum : maximum_so_far;
  end

  fl_row_buffer #(.WIDTH(LANES * X_BITS), .BEATS(BEATS), .SUMMARY_BITS(X_BITS), .DATA_CYCLES(1),
                  .SUMMARY_CYCLES(MAXIMUM_CYCLES), .PLACES(BEATS + MAXIMUM_CYCLES + 1),
                  .STYLE(STYLE))
    score_buffer (.clk, .rst, .room(x_ready), .claim(takes), .claims_last(takes_last),
                  .data(scores), .summary(running_maximum), .ready(scores_ready), .step(sums),
                  .y_data(replayed_scores), .y_summary(maximum));

  // Pass 2
  logic sums_last, exponentials_last, beat_sum_valid, beat_sum_last, sum_fresh;
  logic [LANES*DISTANCE_BITS-1:0] distances, replayed_distances;
  logic [LANES*TERM_BITS-1:0] terms;
  logic [SUM_BITS-1:0] beat_sum, running_sum;
  logic [LOGARITHM_BITS-1:0] new_logarithm, logarithm;

  for (genvar l = 0; l < LANES; l++) begin : gen_term
    logic [X_BITS-1:0] difference;
    logic [DISTANCE_BITS-1:0] distance;
    logic [TERM_BITS-1:0] exponential;
    logic is_beyond_table;
    wire saturates = ({1'b0, difference} >> DISTANCE_BITS) != '0;
    wire is_spare = exponentials_last && l >= LAST_LANES;
    assign distances[l*DISTANCE_BITS +: DISTANCE_BITS] = distance;

    always_ff @(posedge clk) begin
      difference <= maximum - replayed_scores[l*X_BITS +: X_BITS];
      distance <= saturates ? '1 : DISTANCE_BITS'(difference);
      terms[l*TERM_BITS +: TERM_BITS] <= is_spare || is_beyond_table ? '0 : exponential;
    end

    if (TABLE_SIZE > 0) begin : gen_table
      localparam int ADDR = TABLE_SIZE > 1 ? $clog2(TABLE_SIZE) : 1;
      fl_lut_rom #(.WIDTH(TERM_BITS), .DEPTH(TABLE_SIZE), .INLINE(TABLE_INLINE),
                   .COLUMNS(TABLE_COLUMNS), .FILE({FILES, "_terms.mem"}))
        exponentials (.clk, .addr(ADDR'(distance)), .data(exponential));
      always_ff @(posedge clk)
        is_beyond_table <= {1'b0, distance} >= (DISTANCE_BITS + 1)'(TABLE_SIZE);
    end else begin : gen_computed
      fl_exp2 #(.X_BITS(DISTANCE_BITS), .Y_FRACTION(TERM_FRACTION), .CURVE_BITS(EXP_BITS),
                .CURVE_INLINE(EXP_INLINE), .CURVE_COLUMNS(EXP_COLUMNS), .FILES({FILES, "_exp"}))
        exp2 (.clk, .x(distance), .y(exponential));
      assign is_beyond_table = 1'b0;
    end
  end
  fl_tree #(.COUNT(LANES), .X_BITS(TERM_BITS), .Y_BITS(SUM_BITS)) sum_tree (
    .clk, .x(terms), .y(beat_sum));
  fl_delay #(.CYCLES(DISTANCE_CYCLES + EXP_CYCLES)) beside_exponentials (
    .clk, .rst(1'b0), .d(sums_last), .q(exponentials_last));
  fl_delay #(.CYCLES(1 + LEVELS)) beside_sum_tree (
    .clk, .rst(1'b0), .d(exponentials_last), .q(beat_sum_last));
  fl_delay #(.CYCLES(BEAT_SUM_CYCLES)) sum_flight (.clk, .rst, .d(sums), .q(beat_sum_valid));

  always_ff @(posedge clk) begin
    if (rst || beat_sum_valid) sum_fresh <= rst || beat_sum_last;
    if (beat_sum_valid) running_sum <= (sum_fresh ? '0 : running_sum) + beat_sum;
  end
  fl_logarithm #(.X_WHOLE(SUM_WHOLE), .X_FRACTION(TERM_FRACTION), .Y_BITS(LOGARITHM_BITS),
                 .OCTAVES(OCTAVES), .CURVE_BITS(LOG_BITS), .CURVE_INLINE(LOG_INLINE),
                 .CURVE_COLUMNS(LOG_COLUMNS), .FILES({FILES, "_log"}))
    log_of_sum (.clk, .x(running_sum), .y(new_logarithm));

  fl_row_buffer #(.WIDTH(LANES * DISTANCE_BITS), .BEATS(BEATS), .SUMMARY_BITS(LOGARITHM_BITS),
                  .DATA_CYCLES(DISTANCE_CYCLES), .SUMMARY_CYCLES(SUM_CYCLES),
                  .PLACES(BEATS + SUM_CYCLES + 1), .STYLE(STYLE))
    distance_buffer (.clk, .rst, .room(distances_room), .claim(sums), .claims_last(sums_last),
                     .data(distances), .summary(new_logarithm), .ready(distances_ready),
                     .step(gives), .y_data(replayed_distances), .y_summary(logarithm));

  // Pass 3. All lanes have the logarithm's fraction, so the output FIFO holds it once, on top.
  localparam int WHOLES_BITS = LANES * Y_WHOLE, BEAT_BITS = WHOLES_BITS + Y_FRACTION;
  logic [WHOLES_BITS-1:0] wholes;
  logic [BEAT_BITS-1:0] beat, landed;
  wire [Y_BITS-1:0] wide_logarithm = Y_BITS'(logarithm);
  wire [Y_BITS-1:0] fraction = Y_BITS'({1'b0, landed} >> WHOLES_BITS);

  for (genvar l = 0; l < LANES; l++) begin : gen_result
    wire [Y_WHOLE-1:0] distance = Y_WHOLE'(replayed_distances[l*DISTANCE_BITS +: DISTANCE_BITS]);
    wire [Y_BITS-1:0] whole = Y_BITS'(landed[l*Y_WHOLE +: Y_WHOLE]);
    assign wholes[l*Y_WHOLE +: Y_WHOLE] = distance + wide_logarithm[Y_FRACTION +: Y_WHOLE];
    assign y_data[l*Y_BITS +: Y_BITS] = whole << Y_FRACTION | fraction;
  end
  always_ff @(posedge clk) beat <= BEAT_BITS'({wide_logarithm, wholes});

  fl_landing #(.WIDTH(BEAT_BITS), .CYCLES(2), .PLACES(4)) landing (
    .clk, .rst, .room(output_room), .claim(gives), .data(beat),
    .y_valid, .y_ready, .y_data(landed));
endmodule

`default_nettype wire
