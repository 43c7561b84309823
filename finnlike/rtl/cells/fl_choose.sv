// One of WAYS words, as a multiplexer. An indexed part-select would become a shifter.
// Combinational.
`default_nettype none

module fl_choose #(
  parameter int WIDTH = 1,  // bits of a word
  parameter int WAYS = 2,   // words
  localparam int BITS = WAYS > 1 ? $clog2(WAYS) : 1
) (
  input  wire  [WAYS*WIDTH-1:0] x,
  input  wire  [BITS-1:0] way,
  output logic [WIDTH-1:0] y
);
  wire [WIDTH-1:0] words[0:2**BITS-1];
  for (genvar i = 0; i < 2 ** BITS; i++) begin : gen_word
    assign words[i] = x[i%WAYS*WIDTH +: WIDTH];
  end
  assign y = words[way];
endmodule

`default_nettype wire
