// What the DSP48E1, DSP48E2 and DSP58 share: P = (D - A) x B + W + Z + the carry, where the
// difference wraps at LONG bits. W is 0 or C, and Z is PCIN, P or C, which may be inverted. With
// TRIPLE, the product is the dot product of the thirds of A and B.
module dsp_datapath #(
  parameter int LONG = 25, SHORT = 18, WIDE = 48,
  parameter int AREG = 0, BREG = 1, CREG = 1, DREG = 0, ADREG = 1,
  parameter bit TRIPLE = 0
) (
  input  logic clk,
  input  logic modelled,  // the block's other attributes and control inputs ask for just this
  input  logic [4:0] inmode,
  input  logic [8:0] opmode,
  input  logic [3:0] alumode,
  input  logic carry, load,
  input  logic [LONG-1:0] a, d,
  input  logic [SHORT-1:0] b,
  input  logic [WIDE-1:0] c, pcin,
  output logic [WIDE-1:0] p
);
  // A suffix counts the registers that a value has passed.
  logic [LONG-1:0] a_1, a_2, d_1;
  logic [SHORT-1:0] b_1, b_2;
  logic [WIDE-1:0] c_1;
  logic signed [LONG-1:0] difference;
  logic signed [WIDE-1:0] product;

  wire [LONG-1:0] a_in = AREG == 2 ? a_2 : AREG == 1 ? a_1 : a, d_in = DREG == 1 ? d_1 : d;
  wire signed [SHORT-1:0] b_in = BREG == 2 ? b_2 : b_1;
  wire [WIDE-1:0] c_in = CREG == 1 ? c_1 : c;
  wire [WIDE-1:0] w = opmode[8] ? c_in : '0, z = !opmode[5] ? pcin : opmode[4] ? c_in : p;

  wire factors_known = BREG > 0 && (TRIPLE ? inmode == '0 : inmode == 5'b01100 && ADREG == 1);
  wire z_known = !opmode[6] && (opmode[5] || opmode[4]);
  wire addends_known = opmode[8] == opmode[7] && z_known && opmode[3:0] == 4'b01_01;

  function automatic logic signed [WIDE-1:0] third(input int i);
    third = WIDE'($signed(9'(a_in >> 9 * i))) * WIDE'($signed(8'(b_in >> 8 * i)));
  endfunction

  always @(posedge clk) begin
    if (!(modelled && factors_known && addends_known && alumode[3:1] == '0))
      $fatal(1, "%m: only a DSP that pipelines a product and adds to it is modelled");
    {a_1, a_2, b_1, b_2, c_1, d_1} <= {a, a_1, b, b_1, c, d};
    difference <= d_in - a_in;
    product <= TRIPLE ? third(0) + third(1) + third(2) : WIDE'(difference) * WIDE'(b_in);
    if (load) p <= product + w + (alumode[0] ? ~z : z) + WIDE'(carry);
  end
endmodule
