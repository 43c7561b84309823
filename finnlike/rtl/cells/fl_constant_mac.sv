// An fl_mac with constant weights, whose every step makes whole sums.
//
// This one reads the weights from FILE, and simulates fast. synth/fl_constant_mac.sv builds the
// same function as a graph of adders, from NODES and the parameters after it.
//
// Latency LATENCY, one step per cycle. No combinational path between the ports.
`default_nettype none

module fl_constant_mac #(
  parameter int PIXELS = 1,      // vectors that share their weights
  parameter int WAYS = 1,        // vectors of a pixel, each with weights of its own
  parameter int PE = 1,          // sums of each vector
  parameter int SIMD = 1,        // operands of each vector
  parameter int X_BITS = 1,      // of an operand
  parameter bit X_SIGNED = 0,    // operands are two's complement
  parameter int W_BITS = 1,      // of a weight in FILE
  parameter bit W_SIGNED = 0,    // weights are two's complement
  parameter int SUM_BITS = 8,    // of a sum
  parameter bit SUM_SIGNED = 0,  // sums are two's complement
  parameter logic [8*7-1:0] PRODUCT = "integer",  // see fl_mac
  parameter int LATENCY = 2,     // the graph's stages
  parameter FILE = "",           // one word: the `w` of fl_mac
  // synth/fl_adder_graph.sv has the layouts.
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
  localparam int W_WIDTH = WAYS * PE * SIMD * W_BITS;
  localparam int SUMS_WIDTH = PIXELS * WAYS * PE * SUM_BITS;
  logic [W_WIDTH-1:0] w;
  logic [SUMS_WIDTH-1:0] first_sums;

  fl_rom #(.WIDTH(W_WIDTH), .DEPTH(1), .FILE(FILE)) rom (.clk, .addr(1'b0), .data(w));
  fl_mac #(.PIXELS(PIXELS), .WAYS(WAYS), .PE(PE), .SIMD(SIMD), .X_BITS(X_BITS), .X_SIGNED(X_SIGNED),
           .W_BITS(W_BITS), .W_SIGNED(W_SIGNED), .SUM_BITS(SUM_BITS), .SUM_SIGNED(SUM_SIGNED),
           .PRODUCT(PRODUCT), .LATENCY(1))
    mac (.clk, .rst, .valid, .first(1'b1), .last(valid), .x, .w, .sums(first_sums));

  for (genvar s = 0; s < LATENCY; s++) begin : gen_stage
    logic [SUMS_WIDTH-1:0] held;
    if (s == 0) begin : gen_first
      assign held = first_sums;
    end else begin : gen_later
      always_ff @(posedge clk) if (loads[s]) held <= gen_stage[s-1].held;
    end
  end
  assign sums = gen_stage[LATENCY-1].held;
endmodule

`default_nettype wire
