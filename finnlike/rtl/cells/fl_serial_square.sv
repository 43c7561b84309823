// The square of an unsigned number, one bit in each cycle. A tag travels with it.
//
// Latency BITS + 1 from `start` to `done`; see fl_iterations. No combinational path.
`default_nettype none

module fl_serial_square #(
  parameter int BITS = 8,      // of x
  parameter int TAG_BITS = 1,  // of the tag
  parameter int SPACING = 4    // the least cycles from one start to the next
) (
  input  wire  clk, start,
  input  wire  [BITS-1:0] x,
  input  wire  [TAG_BITS-1:0] tag,
  output logic done,
  output logic [2*BITS-1:0] square,
  output logic [BITS-1:0] late_x,
  output logic [TAG_BITS-1:0] late_tag
);
  localparam int WIDTH = TAG_BITS + 3 * BITS, STAGES = BITS / SPACING + 1;
  wire [STAGES*WIDTH-1:0] state, next;

  fl_iterations #(.WIDTH(WIDTH), .STEPS(BITS), .SPACING(SPACING)) iterations (
    .clk, .start, .first({tag, x, BITS'(0), x}), .state, .next, .done,
    .result({late_tag, late_x, square}));

  // The multiplier's bits leave the low half as the product's enter it.
  for (genvar s = 0; s < STAGES; s++) begin : gen_step
    wire [TAG_BITS-1:0] held_tag;
    wire [BITS-1:0] multiplicand, high, low;
    assign {held_tag, multiplicand, high, low} = state[s*WIDTH +: WIDTH];
    wire [BITS:0] sum = {1'b0, high} + {1'b0, multiplicand & {BITS{low[0]}}};
    assign next[s*WIDTH +: WIDTH] = {held_tag, multiplicand, (2 * BITS)'({sum, low} >> 1)};
  end
endmodule

`default_nettype wire
