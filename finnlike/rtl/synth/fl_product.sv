// A product, left to synthesis to place in as many DSP blocks as it needs. It has the registers
// that such a block has: at the inputs, after the multiplier and at the output. Where either factor
// is signed, it comes with half its range added, so that it is unsigned.
// Latency 3, one product per cycle. No combinational path between the ports.
`default_nettype none

module fl_product #(
  parameter int X_BITS = 4,    // of the operand
  parameter bit X_SIGNED = 0,  // it is two's complement
  parameter int W_BITS = 4,    // of the weight
  parameter bit W_SIGNED = 0,  // it is two's complement
  localparam int BITS = X_BITS + W_BITS
) (
  input  wire  clk,
  input  wire  [X_BITS-1:0] x,
  input  wire  [W_BITS-1:0] w,
  output logic [BITS-1:0] y
);
  // Inverting the sign bit adds half the range.
  localparam logic [BITS-1:0] SIGN = BITS'(X_SIGNED || W_SIGNED) << (BITS - 1);
  logic signed [X_BITS:0] operand;
  logic signed [W_BITS:0] weight;
  logic signed [BITS+1:0] product;

  always_ff @(posedge clk) begin
    operand <= {X_SIGNED && x[X_BITS-1], x};
    weight <= {W_SIGNED && w[W_BITS-1], w};
    product <= operand * weight;
    y <= product[BITS-1:0] ^ SIGN;
  end
endmodule

`default_nettype wire
