// Whether a writer, which counts its words from 0, has written the word at a position that moves
// like an fl_cursor's.
//
// Neither count is kept, but only the writer's lead. Its sign is the answer, which thus comes
// straight from a register, where comparing two counts would put a carry chain before a handshake.
`default_nettype none

module fl_lead #(
  parameter int LOOPS = 1,                     // the next five as in fl_cursor
  parameter logic [32*LOOPS-1:0] COUNTS = 1,
  parameter logic [32*LOOPS-1:0] STRIDES = 0,
  parameter int START = 0,
  parameter int ADVANCE = 0,
  parameter int BITS = 8                       // of the lead, with its sign
) (
  input  wire  clk, rst,
  input  wire  push,  // a word is written
  input  wire  step,  // the position moves
  input  wire  [LOOPS-1:0] ends,
  output logic passed
);
  logic [BITS-1:0] lead;  // the last word written, less the position
  logic [BITS-1:0] jump_less_one;
  assign passed = !lead[BITS-1];

  fl_jump #(.LOOPS(LOOPS), .COUNTS(COUNTS), .STRIDES(STRIDES), .ADVANCE(ADVANCE), .BIAS(-1),
            .BITS(BITS))
    jump (.ends, .rows(jump_less_one), .banks());

  // ~(n - 1) is -n, so one adder serves, with `push` as its carry in.
  always_ff @(posedge clk)
    lead <= rst ? BITS'(-1 - START) : lead + (step ? ~jump_less_one : '0) + BITS'(push);
endmodule

`default_nettype wire
