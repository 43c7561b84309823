// The replay buffer of a matrix layer whose PIXELS share their weights. It takes in one pixel after
// another, and gives the operands of all side by side.
//
// Each pixel of a batch has a memory of two halves, and one half fills while the other is read. A
// pixel is written to the memories of the later ones too, so that a frame's last batch, which may
// be short, holds nothing stale. An input beat holds SLICES sets of operands, which take turns.
//
// One beat and one step per cycle. `operands` follows 2 cycles after its step.
// No combinational path between the ports.
`default_nettype none

module fl_pixel_gather #(
  parameter int WIDTH = 1,         // bits that a step takes of each pixel
  parameter int PIXELS = 2,        // in a batch
  parameter int FRAME_PIXELS = 2,  // in a frame
  parameter int BEATS = 1,         // the loops of fl_matrix_sequencer
  parameter int PASSES = 1,
  parameter int SETS = 1,
  parameter int SLICES = 1,        // sets in an input beat; above 1, PASSES is 1
  parameter bit BLOCK = 0          // the memories are block RAM, else in LUTs
) (
  input  wire  clk, rst,
  input  wire  x_valid,
  output logic x_ready,
  input  wire  [SLICES*WIDTH-1:0] x_data,
  output logic has_operands,
  input  wire  step,
  output logic [PIXELS*WIDTH-1:0] operands
);
  localparam int VECTORS = SETS / SLICES, WORDS = VECTORS * BEATS;  // of a pixel
  localparam int ROUNDS = PASSES * SLICES, ROUND_BITS = ROUNDS > 1 ? $clog2(ROUNDS) : 1;
  localparam int ADDR = $clog2(2 * WORDS), PIXEL_BITS = $clog2(PIXELS);
  localparam int SLICE_BITS = SLICES > 1 ? ROUND_BITS : 1;

  if (SETS % SLICES != 0 || (SLICES > 1 && PASSES > 1)) begin : gen_bad_slices
    SLICES_must_divide_SETS_and_need_one_pass bad_parameters ();
  end

  logic [ADDR-1:0] write_addr, read_addr;
  logic [PIXEL_BITS-1:0] pixel;
  logic [ROUND_BITS-1:0] round;
  logic [SLICE_BITS-1:0] slice_1;
  logic last_word, last_pixel, last_beat, last_round, last_vector;
  logic [1:0] full_halves;

  wire push = x_valid && x_ready;
  wire fills_half = push && last_word && last_pixel;
  wire vector_ends = step && last_beat && last_round;
  wire empties_half = vector_ends && last_vector;
  assign {x_ready, has_operands} = {!full_halves[1], full_halves[0]};

  // The count has a bit for each half, so that both outputs are registers.
  always_ff @(posedge clk)
    if (rst) full_halves <= '0;
    else if (fills_half && !empties_half) full_halves <= {full_halves[0], 1'b1};
    else if (empties_half && !fills_half) full_halves <= {1'b0, full_halves[1]};

  fl_rewind #(.DEPTH(2 * WORDS), .WORDS(WORDS), .ROUNDS(PIXELS), .PERIOD(FRAME_PIXELS)) writer (
    .clk, .rst, .step(push), .addr(write_addr), .round(pixel), .last_word, .last_round(last_pixel));
  fl_rewind #(.DEPTH(2 * WORDS), .WORDS(BEATS), .ROUNDS(ROUNDS)) reader (
    .clk, .rst, .step, .addr(read_addr), .round, .last_word(last_beat), .last_round);
  fl_counter #(.COUNT(VECTORS)) vectors (
    .clk, .rst, .step(vector_ends), .value(), .last(last_vector));
  always_ff @(posedge clk) slice_1 <= SLICE_BITS'(round);

  for (genvar p = 0; p < PIXELS; p++) begin : gen_pixel
    wire [SLICES*WIDTH-1:0] word_1;
    wire is_this_or_earlier = {1'b0, pixel} < (PIXEL_BITS + 1)'(p + 1);
    wire write = push && is_this_or_earlier;
    if (BLOCK) begin : gen_block
      fl_ram #(.WIDTH(SLICES * WIDTH), .DEPTH(2 * WORDS), .STYLE("block")) memory (
        .clk, .write, .write_addr, .write_data(x_data),
        .read(1'b1), .read_addr, .read_data(word_1));
    end else begin : gen_luts
      fl_ram #(.WIDTH(SLICES * WIDTH), .DEPTH(2 * WORDS), .STYLE("distributed")) memory (
        .clk, .write, .write_addr, .write_data(x_data),
        .read(1'b1), .read_addr, .read_data(word_1));
    end
    logic [WIDTH-1:0] chosen;
    fl_choose #(.WIDTH(WIDTH), .WAYS(SLICES)) slice (.x(word_1), .way(slice_1), .y(chosen));
    always_ff @(posedge clk) operands[p*WIDTH +: WIDTH] <= chosen;
  end

`ifndef SYNTHESIS
  always @(posedge clk)
    if (!rst && step) assert (has_operands) else $fatal(1, "a pixel was read before it was stored");
`endif
endmodule

`default_nettype wire
