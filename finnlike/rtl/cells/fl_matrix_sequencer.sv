// The loops of fl_matrix_vector: decides when a step is taken, and fetches its operands.
//
// A vector takes PASSES passes of BEATS steps, and each pass makes one beat of sums. The first
// pass reads the vector from the input, and later passes from a replay buffer. Every step takes a
// word from the weight source. The last step of a pass also takes a credit of the output FIFO, so
// nothing after this module ever stalls. With a BATCH of several pixels, all passes read an
// fl_pixel_gather, which the input fills ahead of them.
//
// One step per cycle. `valid`, `first`, `last` and `operands` follow 2 cycles after their step.
// x_ready depends on w_valid, w_ready on x_valid, and both on has_credit.
`default_nettype none

module fl_matrix_sequencer #(
  parameter int WIDTH = 1,       // bits that a step takes of the input
  parameter int BEATS = 1,       // of a vector
  parameter int PASSES = 1,      // over each vector
  parameter int BATCH = 1,       // pixels that arrive in turn, and take their steps together
  parameter int SETS = 1,        // for a BATCH: see fl_pixel_gather
  parameter int SLICES = 1,      // likewise
  parameter int FRAME_PIXELS = BATCH,  // likewise
  parameter int SPAN = 1,        // every SPAN-th beat is part-filled
  parameter int SPARE_BITS = 0,  // the top bits of such a beat, which hold anything
  parameter logic [8*11-1:0] REPLAY_STYLE = "distributed"  // or "block"
) (
  input  wire  clk, rst,
  input  wire  x_valid,
  output logic x_ready,
  input  wire  [SLICES*WIDTH-1:0] x_data,
  input  wire  w_valid,
  output logic w_ready,
  input  wire  has_credit,
  output logic takes_credit,
  output logic valid,  // a step was taken
  output logic first,  // with `valid`: it starts a sum
  output logic last,   // a step was taken, and it ends a sum
  output logic [BATCH*WIDTH-1:0] operands
);
  localparam int BEAT_BITS = BEATS > 1 ? $clog2(BEATS) : 1;
  localparam logic [SLICES*WIDTH-1:0] FILLED = {(SLICES * WIDTH){1'b1}} >> SPARE_BITS;

  if (BEATS % SPAN != 0) begin : gen_bad_span
    SPAN_must_divide_BEATS bad_parameters ();
  end
  if (REPLAY_STYLE != "distributed" && REPLAY_STYLE != "block") begin : gen_bad_style
    REPLAY_STYLE_must_be_distributed_or_block bad_parameters ();
  end

  logic [BEAT_BITS-1:0] beat;
  logic first_beat, last_beat, first_pass, last_pass, part_filled, has_batch, has_half;

  // Later passes have their operands in the replay buffer.
  wire has_operands = BATCH > 1 ? has_batch : x_valid || !first_pass;
  wire output_has_room = has_credit || !last_beat;  // earlier steps only accumulate
  wire step = has_operands && w_valid && output_has_room;
  wire takes_input = x_valid && x_ready;

  assign x_ready = BATCH > 1 ? has_half : first_pass && w_valid && output_has_room;
  assign w_ready = has_operands && output_has_room;
  assign takes_credit = step && last_beat;

  fl_counter #(.COUNT(BEATS)) beats (.clk, .rst, .step, .value(beat), .last(last_beat));
  fl_counter #(.COUNT(PASSES)) passes (.clk, .rst, .step(takes_credit), .value(), .last(last_pass));
  fl_counter #(.COUNT(SPAN)) spans (
    .clk, .rst, .step(BATCH > 1 ? takes_input : step), .value(), .last(part_filled));

  // Registers spare a comparison of each counter with 0. With one pass or beat they are constants.
  always_ff @(posedge clk) begin
    if (rst || PASSES == 1) first_pass <= 1'b1;
    else if (takes_credit) first_pass <= last_pass;
    if (rst || BEATS == 1) first_beat <= 1'b1;
    else if (step) first_beat <= last_beat;
  end

  // A suffix _1 marks a value one cycle after its step. `valid` needs no reset: a stray step adds
  // to a sum that nobody reads, and that the next `first` discards.
  logic step_1, first_beat_1;
  always_ff @(posedge clk) begin
    step_1 <= rst ? 1'b0 : step;
    first_beat_1 <= first_beat;
    {valid, first} <= {step_1, first_beat_1};
  end
  fl_delay #(.CYCLES(2)) last_delay (.clk, .rst, .d(takes_credit), .q(last));

  // Spare lanes are cleared, since a bipolar weight cannot be 0.
  wire [SLICES*WIDTH-1:0] x = part_filled ? x_data & FILLED : x_data;

  if (BATCH == 1) begin : gen_no_batch
    assign {has_batch, has_half} = '0;
  end

  if (BATCH > 1) begin : gen_batch
    fl_pixel_gather #(.WIDTH(WIDTH), .PIXELS(BATCH), .FRAME_PIXELS(FRAME_PIXELS), .BEATS(BEATS),
                      .PASSES(PASSES), .SETS(SETS), .SLICES(SLICES),
                      .BLOCK(REPLAY_STYLE == "block"))
      buffer (.clk, .rst, .x_valid, .x_ready(has_half), .x_data(x), .has_operands(has_batch),
              .step, .operands);
  end else if (PASSES == 1 || BEATS == 1) begin : gen_no_replay
    // A vector of one beat stays in x_1 through all its passes.
    logic [WIDTH-1:0] x_1;
    always_ff @(posedge clk) begin
      if (takes_input) x_1 <= x;
      if (step_1) operands <= x_1;
    end
  end else if (REPLAY_STYLE == "distributed") begin : gen_lut_replay
    // The first pass goes through the buffer too, which saves a multiplexer.
    logic [BEAT_BITS-1:0] beat_1;
    always_ff @(posedge clk) beat_1 <= beat;
    fl_ram #(.WIDTH(WIDTH), .DEPTH(BEATS), .STYLE("distributed")) buffer (
      .clk, .write(takes_input), .write_addr(beat), .write_data(x),
      .read(step_1), .read_addr(beat_1), .read_data(operands));
  end else begin : gen_block_replay
    // Block RAM wants a register after it, so it is read a cycle sooner: too soon for the beat
    // that is being written. The first pass therefore bypasses it.
    logic [WIDTH-1:0] x_1, replayed_1;
    logic first_pass_1;
    always_ff @(posedge clk) begin
      {first_pass_1, x_1} <= {first_pass, x};
      operands <= first_pass_1 ? x_1 : replayed_1;
    end
    fl_ram #(.WIDTH(WIDTH), .DEPTH(BEATS), .STYLE("block")) buffer (
      .clk, .write(takes_input), .write_addr(beat), .write_data(x),
      .read(!first_pass), .read_addr(beat), .read_data(replayed_1));
  end
endmodule

`default_nettype wire
