// cells/fl_constant_mac.sv as an fl_adder_graph for each pixel. The graph computes on every cycle,
// valid or not, and knows nothing of the weights but its own parameters.
//
// Latency LATENCY, one step per cycle. No combinational path between the ports.
`default_nettype none

module fl_constant_mac #(
  parameter int PIXELS = 1,      // copies of the graph
  parameter int WAYS = 1,        // vectors of a pixel
  parameter int PE = 1,          // sums of each vector
  parameter int SIMD = 1,        // operands of each vector
  parameter int X_BITS = 1,      // of an operand
  parameter bit X_SIGNED = 0,    // operands are two's complement
  parameter int W_BITS = 1,      // for simulation only
  parameter bit W_SIGNED = 0,    // for simulation only
  parameter int SUM_BITS = 8,    // of a sum
  parameter bit SUM_SIGNED = 0,  // for simulation only
  parameter logic [8*7-1:0] PRODUCT = "integer",  // for simulation only
  parameter int LATENCY = 2,     // the graph's stages
  parameter FILE = "",           // for simulation only
  // fl_adder_graph has the layouts.
  parameter int NODES = 1,       // adders
  parameter int IN_SERIES = 1,   // levels of them in a stage
  parameter HEIGHTS = 0,         // the levels after each adder
  parameter WIDTHS = 0,          // the bits of each value
  parameter A_TERMS = 0,         // each adder's first term
  parameter B_TERMS = 0,         // each adder's second term
  parameter C_TERMS = 0,         // each adder's third term
  parameter OFFSETS = 0          // each result's constant
) (
  input  wire  clk, rst, valid,
  input  wire  [LATENCY-1:0] loads,  // the enable of each stage: all ones, or those of fl_stages
  input  wire  [PIXELS*WAYS*SIMD*X_BITS-1:0] x,
  output logic [PIXELS*WAYS*PE*SUM_BITS-1:0] sums
);
  localparam int X_WIDTH = WAYS * SIMD * X_BITS, SUMS_WIDTH = WAYS * PE * SUM_BITS;  // of a pixel

  for (genvar p = 0; p < PIXELS; p++) begin : gen_pixel
    fl_adder_graph #(.INPUTS(WAYS * SIMD), .OUTPUTS(WAYS * PE), .NODES(NODES), .X_BITS(X_BITS),
                     .X_SIGNED(X_SIGNED), .SUM_BITS(SUM_BITS), .WIDTHS(WIDTHS), .A_TERMS(A_TERMS),
                     .B_TERMS(B_TERMS), .C_TERMS(C_TERMS), .OFFSETS(OFFSETS),
                     .LATENCY(LATENCY), .IN_SERIES(IN_SERIES), .HEIGHTS(HEIGHTS))
      graph (.clk, .loads, .x(x[p*X_WIDTH +: X_WIDTH]), .sums(sums[p*SUMS_WIDTH +: SUMS_WIDTH]));
  end
endmodule

`default_nettype wire
