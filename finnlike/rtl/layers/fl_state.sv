// A delay of one frame: it gives each frame out again in place of the next one.
// It starts full, so the first frame out needs none in, and that frame is INITIAL. So is every
// PERIOD-th after it, whose frame in is dropped. One beat per cycle, in each direction. A beat can
// enter from the cycle after its entry is read, and leave two cycles after it enters.
// With TICK_BITS, a second input has one beat a frame, without which the frame does not begin to
// leave. Only that input's x_ready depends on y_ready.
`default_nettype none

module fl_state #(
  parameter int BEATS = 2,          // of a frame
  parameter int LANES = 1,          // elements in a beat
  parameter int X_BITS = 8,         // of an element that enters
  parameter bit X_SIGNED = 0,
  parameter int Y_BITS = 8,         // of an element that leaves
  parameter int PERIOD = 0,         // frames in a sequence; 0 if only a reset starts one
  parameter int INITIAL_BEATS = 1,  // BEATS, or 1 if the first frame's beats are all alike
  parameter logic [INITIAL_BEATS*LANES*Y_BITS-1:0] INITIAL = '0,  // the first in the lowest bits
  parameter STYLE = "distributed",  // see fl_ram
  parameter int TICK_BITS = 0,      // of the second input, whose data is not read; 0 for none
  localparam int INPUTS = TICK_BITS > 0 ? 2 : 1
) (
  input  wire  clk, rst,
  input  wire  [INPUTS-1:0] x_valid,
  output logic [INPUTS-1:0] x_ready,
  input  wire  [TICK_BITS+LANES*X_BITS-1:0] x_data,
  output logic y_valid,
  input  wire  y_ready,
  output logic [LANES*Y_BITS-1:0] y_data
);
  localparam int ADDR = BEATS > 1 ? $clog2(BEATS) : 1;
  localparam int WIDTH = LANES * Y_BITS;

  if (INITIAL_BEATS != 1 && INITIAL_BEATS != BEATS) begin : gen_bad_initial
    INITIAL_BEATS_must_be_1_or_BEATS bad_parameters ();
  end

  // The writer follows the reader round the memory. Where they meet, it is full or empty.
  logic [ADDR-1:0] head, tail;
  logic ends_frame, read_last, awaits_tick;
  wire pointers_meet = head == tail;
  wire is_empty = pointers_meet && read_last;
  wire output_is_free = !y_valid || y_ready;
  wire fetch = !is_empty && output_is_free && !awaits_tick;
  wire push = x_valid[0] && x_ready[0];
  assign x_ready[0] = !pointers_meet || read_last;

  if (TICK_BITS > 0) begin : gen_paced
    wire starts_frame = head == '0;
    assign awaits_tick = starts_frame && !x_valid[1];
    assign x_ready[1] = starts_frame && !is_empty && output_is_free;
  end else begin : gen_free
    assign awaits_tick = 1'b0;
  end

  fl_counter #(.COUNT(BEATS)) heads (.clk, .rst, .step(fetch), .value(head), .last(ends_frame));
  fl_counter #(.COUNT(BEATS)) tails (.clk, .rst, .step(push), .value(tail), .last());
  always_ff @(posedge clk) begin
    if (rst) read_last <= 1'b0;
    else if (fetch != push) read_last <= fetch;
    if (rst) y_valid <= 1'b0;
    else if (output_is_free) y_valid <= fetch;
  end

  logic [LANES*X_BITS-1:0] kept;
  fl_ram #(.WIDTH(LANES * X_BITS), .DEPTH(BEATS), .STYLE(STYLE)) memory (
    .clk, .write(push), .write_addr(tail), .write_data(x_data[LANES*X_BITS-1:0]),
    .read(fetch), .read_addr(head), .read_data(kept));

  logic ends_sequence, fetching_initial, shows_initial;
  wire next_frame = fetch && ends_frame;
  if (PERIOD == 0) begin : gen_endless
    assign ends_sequence = 1'b0;
  end else begin : gen_periodic
    fl_counter #(.COUNT(PERIOD)) frames (
      .clk, .rst, .step(next_frame), .value(), .last(ends_sequence));
  end
  always_ff @(posedge clk) begin
    if (rst || next_frame) fetching_initial <= rst || ends_sequence;
    if (fetch) shows_initial <= fetching_initial;
  end

  logic [WIDTH-1:0] initial_beat, kept_beat;
  if (INITIAL_BEATS == 1) begin : gen_alike
    assign initial_beat = INITIAL;
  end else begin : gen_table
    wire [WIDTH-1:0] beats[0:BEATS-1];
    for (genvar beat = 0; beat < BEATS; beat++) begin : gen_beat
      assign beats[beat] = INITIAL[beat*WIDTH+:WIDTH];
    end
    always_ff @(posedge clk) if (fetch) initial_beat <= beats[head];
  end

  for (genvar lane = 0; lane < LANES; lane++) begin : gen_lane
    wire [X_BITS-1:0] code = kept[lane*X_BITS+:X_BITS];
    wire [Y_BITS-1:0] resized = Y_BITS'($signed({X_SIGNED && code[X_BITS-1], code}));
    assign kept_beat[lane*Y_BITS+:Y_BITS] = resized;
  end
  assign y_data = shows_initial ? initial_beat : kept_beat;
endmodule

`default_nettype wire
