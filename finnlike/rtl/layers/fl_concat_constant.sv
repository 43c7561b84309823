// Joins a stream and constants along their last axis, and widens both to one type.
//   In turn   X_BEATS beats of the stream and C_BEATS of constants make a pixel.
//   TOGETHER  each beat holds whole pixels, with their lanes of both.
// A loop nest (see fl_walk) names the word of <FILES>_table.mem for each beat that has constants,
// so those that repeat along an axis are stored once.
// Latency 1, one beat per cycle. x_ready depends on y_ready.
`default_nettype none

module fl_concat_constant #(
  parameter bit TOGETHER = 0,  // a beat holds whole pixels
  parameter bit LEADING = 0,   // a pixel's constants come first
  parameter int PIXELS = 1,    // in a beat; 1 unless TOGETHER
  parameter int X_LANES = 1,   // elements of one pixel in an input beat
  parameter int X_BEATS = 1,   // input beats in a pixel
  parameter int X_BITS = 4,    // of an input element
  parameter bit X_SIGNED = 0,  // whether it widens by its sign
  parameter int C_LANES = 1,   // the same four for the constants
  parameter int C_BEATS = 1,
  parameter int C_BITS = 4,
  parameter bit C_SIGNED = 0,
  parameter int Y_BITS = 4,    // of an output element
  parameter int LOOPS = 1,     // these three give the addresses: see fl_walk
  parameter logic [32*LOOPS-1:0] COUNTS = 2,
  parameter logic [32*LOOPS-1:0] STRIDES = 1,
  parameter int DEPTH = 2,     // words of the table
  parameter bit BLOCK = 0,     // from here on, the table: see fl_rom
  parameter bit INLINE = 0,
  parameter COLUMNS = 0,
  parameter FILES = "",
  localparam int X_WIDTH = X_LANES * Y_BITS,
  localparam int C_WIDTH = C_LANES * Y_BITS,
  localparam int Y_WIDTH = TOGETHER ? PIXELS * (X_WIDTH + C_WIDTH) : X_WIDTH
) (
  input  wire  clk, rst,
  input  wire  x_valid,
  output logic x_ready,
  input  wire  [PIXELS*X_LANES*X_BITS-1:0] x_data,
  output logic y_valid,
  input  wire  y_ready,
  output logic [Y_WIDTH-1:0] y_data
);
  localparam int ADDR_BITS = DEPTH > 1 ? $clog2(DEPTH) : 1;
  logic [PIXELS*X_LANES*X_BITS-1:0] held;
  logic [PIXELS*C_LANES*C_BITS-1:0] word;
  logic [ADDR_BITS-1:0] next_addr, held_addr;
  logic has_input, has_constants, needs_input, room;
  wire offered = x_valid || !needs_input;
  wire step = offered && room;
  assign x_ready = room && has_input;

  fl_fifo #(.WIDTH(PIXELS * X_LANES * X_BITS), .DEPTH(1)) register (
    .clk, .rst, .x_valid(offered), .x_ready(room), .x_data, .y_valid, .y_ready, .y_data(held));

  // The ROM's register is the rest of the output. It has no enable, so while a beat waits, the ROM
  // is asked for the same word again.
  wire [ADDR_BITS-1:0] addr = room ? next_addr : held_addr;
  always_ff @(posedge clk) held_addr <= addr;
  fl_walk #(.BITS(ADDR_BITS), .LOOPS(LOOPS), .COUNTS(COUNTS), .STRIDES(STRIDES)) walk (
    .clk, .rst, .step(step && has_constants), .addr(next_addr), .last());
  fl_rom #(.WIDTH(PIXELS * C_LANES * C_BITS), .DEPTH(DEPTH), .BLOCK(BLOCK), .INLINE(INLINE),
           .COLUMNS(COLUMNS), .FILE({FILES, "_table.mem"})) rom (.clk, .addr, .data(word));

  logic [PIXELS*X_WIDTH-1:0] x;
  logic [PIXELS*C_WIDTH-1:0] c;
  for (genvar l = 0; l < PIXELS * X_LANES; l++) begin : gen_x
    wire [X_BITS-1:0] value = held[l*X_BITS +: X_BITS];
    assign x[l*Y_BITS +: Y_BITS] = Y_BITS'($signed({X_SIGNED && value[X_BITS-1], value}));
  end
  for (genvar l = 0; l < PIXELS * C_LANES; l++) begin : gen_c
    wire [C_BITS-1:0] value = word[l*C_BITS +: C_BITS];
    assign c[l*Y_BITS +: Y_BITS] = Y_BITS'($signed({C_SIGNED && value[C_BITS-1], value}));
  end

  if (TOGETHER) begin : gen_together
    assign {has_input, has_constants, needs_input} = 3'b111;
    for (genvar p = 0; p < PIXELS; p++) begin : gen_pixel
      wire [X_WIDTH-1:0] elements = x[p*X_WIDTH +: X_WIDTH];
      wire [C_WIDTH-1:0] constants = c[p*C_WIDTH +: C_WIDTH];
      assign y_data[p*(X_WIDTH+C_WIDTH) +: X_WIDTH+C_WIDTH] =
          LEADING ? {elements, constants} : {constants, elements};
    end
  end else if (X_LANES != C_LANES || PIXELS != 1) begin : gen_bad_lanes
    turns_need_equal_LANES_and_one_PIXEL bad_parameters ();
  end else begin : gen_in_turn
    localparam int BITS = $clog2(X_BEATS + C_BEATS);
    logic [BITS-1:0] position;
    logic holds_constants;
    fl_counter #(.COUNT(X_BEATS + C_BEATS)) beats (
      .clk, .rst, .step, .value(position), .last());
    assign has_constants = LEADING ? position < BITS'(C_BEATS) : position >= BITS'(X_BEATS);
    assign has_input = !has_constants;
    // A pixel starts only once its input is offered, so none is begun that never comes.
    assign needs_input = has_input || position == '0;
    always_ff @(posedge clk) if (room) holds_constants <= has_constants;
    assign y_data = holds_constants ? c : x;
  end
endmodule

`default_nettype wire
