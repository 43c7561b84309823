// The low P_BITS of a x b + c, in DSP blocks. xilinx/fl_multiply_add.sv sets the limits: one
// operand takes a block for every 17 bits. As signed numbers, the other has at most 25, and c 47.
//
// Latency 2 x BLOCKS + 1, and one less from c. One result per cycle. No combinational path.
`default_nettype none

module fl_multiply_add #(
  parameter int A_BITS = 4,    // of a
  parameter bit A_SIGNED = 0,  // a is two's complement
  parameter int B_BITS = 4,    // of b
  parameter bit B_SIGNED = 0,  // b is two's complement
  parameter int C_BITS = 8,    // of c, which is two's complement
  parameter int P_BITS = 10,   // of the result, which wraps
  parameter int BLOCKS = 1,    // see above
  parameter bit SPLITS_A = 0   // they take pieces of a, else of b
) (
  input  wire  clk,
  input  wire  [A_BITS-1:0] a,
  input  wire  [B_BITS-1:0] b,
  input  wire  signed [C_BITS-1:0] c,
  output logic [P_BITS-1:0] p
);
  logic [P_BITS-1:0] product, product_1, sum_2;
  fl_multiply #(.A_BITS(A_BITS), .A_SIGNED(A_SIGNED), .B_BITS(B_BITS), .B_SIGNED(B_SIGNED),
                .Y_BITS(P_BITS), .DSP(1'b1)) multiply (.a, .b, .y(product));
  always_ff @(posedge clk) begin
    product_1 <= product;
    sum_2 <= product_1 + P_BITS'(c);
  end
  fl_delay #(.WIDTH(P_BITS), .CYCLES(2 * BLOCKS - 1)) rest (.clk, .rst(1'b0), .d(sum_2), .q(p));
endmodule

`default_nettype wire
