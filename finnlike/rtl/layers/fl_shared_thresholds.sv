// Thresholds for channels that differ only by a bias: an add, and one row of thresholds for all.
//
// The key of an input x is (x << FRACTION_BITS) + its channel's offset. A word of
// <FILES>_offsets.mem serves the lanes of one beat. An fl_threshold_search maps keys to levels.
//
// Latency PIPELINE_DEPTH + 1, one beat per cycle. No combinational path between the ports.
`default_nettype none

module fl_shared_thresholds #(
  parameter int LANES = 1,           // elements in a beat
  parameter int FOLDS = 1,           // beats until the lanes see the same channels again
  parameter int X_BITS = 4,          // of an input
  parameter bit SIGNED = 0,          // inputs and keys are two's complement
  // The keys.
  parameter int FRACTION_BITS = 1,   // see above
  parameter int OFFSET_BITS = 3,     // of an offset, which is unsigned
  parameter int KEY_BITS = 6,        // of a key
  parameter bit BLOCK = 0,           // the offsets are in block RAM
  parameter bit INLINE = 0,          // OFFSETS holds them too
  parameter OFFSETS = 0,             // as fl_lut_rom lays out its COLUMNS
  // The search, as in fl_threshold_search.
  parameter int STAGES = 1,
  parameter int T_BITS = 7,
  parameter int Y_BITS = 1,
  parameter logic [8*6-1:0] LEVEL_MAP = "rising",
  parameter logic [Y_BITS-1:0] BASE = '0,
  parameter logic [STAGES:0] BLOCK_STAGES = '0,
  parameter logic [STAGES:0] INLINE_STAGES = '0,
  parameter TABLES = 0,
  // The whole.
  parameter int PIPELINE_DEPTH = 5,  // cycles from an input beat to the output FIFO
  parameter int FIFO_DEPTH = 7,      // beats that the output FIFO holds
  parameter FILES = ""               // the stem of the memory images' names
) (
  input  wire  clk, rst,
  input  wire  x_valid,
  output logic x_ready,
  input  wire  [LANES*X_BITS-1:0] x_data,
  output logic y_valid,
  input  wire  y_ready,
  output logic [LANES*Y_BITS-1:0] y_data
);
  localparam int FOLD_BITS = FOLDS > 1 ? $clog2(FOLDS) : 1;
  localparam int KEY_LATENCY = 2;  // a cycle reads the offsets, and one adds them

  logic [FOLD_BITS-1:0] fold;
  logic [LANES*OFFSET_BITS-1:0] offsets;
  logic [LANES*KEY_BITS-1:0] keys;
  logic [LANES*Y_BITS-1:0] levels;
  logic has_keys;
  wire step = x_valid && x_ready;

  fl_counter #(.COUNT(FOLDS)) folds (.clk, .rst, .step, .value(fold), .last());
  fl_rom #(.WIDTH(LANES * OFFSET_BITS), .DEPTH(FOLDS), .BLOCK(BLOCK), .INLINE(INLINE),
           .COLUMNS(OFFSETS), .FILE({FILES, "_offsets.mem"}))
    rom (.clk, .addr(fold), .data(offsets));
  fl_delay #(.CYCLES(KEY_LATENCY)) delay (.clk, .rst, .d(step), .q(has_keys));

  for (genvar l = 0; l < LANES; l++) begin : gen_lane
    logic [X_BITS-1:0] x;
    wire [KEY_BITS-1:0] shifted = KEY_BITS'($signed({SIGNED && x[X_BITS-1], x})) << FRACTION_BITS;
    always_ff @(posedge clk) begin
      x <= x_data[l*X_BITS +: X_BITS];
      keys[l*KEY_BITS +: KEY_BITS] <= shifted + KEY_BITS'(offsets[l*OFFSET_BITS +: OFFSET_BITS]);
    end
  end

  fl_threshold_search #(.LANES(LANES), .STAGES(STAGES), .X_BITS(KEY_BITS), .SIGNED(SIGNED),
                        .T_BITS(T_BITS), .Y_BITS(Y_BITS), .LEVEL_MAP(LEVEL_MAP), .BASE(BASE),
                        .LATENCY(PIPELINE_DEPTH - KEY_LATENCY), .BLOCK_STAGES(BLOCK_STAGES),
                        .INLINE_STAGES(INLINE_STAGES), .TABLES(TABLES), .FILES(FILES))
    search (.clk, .rst, .valid(has_keys), .x(keys), .y(levels), .request(64'b0), .answer());
  fl_landing #(.WIDTH(LANES * Y_BITS), .CYCLES(PIPELINE_DEPTH), .PLACES(FIFO_DEPTH)) output_fifo (
    .clk, .rst, .room(x_ready), .claim(step), .data(levels), .y_valid, .y_ready, .y_data);
endmodule

`default_nettype wire
