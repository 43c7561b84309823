// p = (d - a) x b + c, all signed, in a DSP48E2. It takes 18 bits of b.
// Latency 3, and 2 from c; one result per cycle. No combinational path between the ports.
`default_nettype none

module fl_dsp #(
  parameter bit LATE = 0,      // a, b and d pass one register more
  parameter bit CASCADED = 0,  // cascade_in is added too, and it and c have latency 1
  parameter bit ACCUMULATES = 0,  // p itself is added in place of c, unless `first`
  parameter bit INVERT_C = 0,  // ~c is added in place of c; not with CASCADED
  parameter bit CARRY = 0,     // 1 is added too
  parameter bit TRIPLE = 0     // for versal/fl_dsp.sv
) (
  input  wire  clk,
  input  wire  valid, first,  // with ACCUMULATES, in the last cycle: p is loaded; it starts anew
  input  wire  [26:0] a, d,
  input  wire  [23:0] b,
  input  wire  [47:0] c,
  input  wire  [57:0] cascade_in,  // the cascade_out of another block, which holds its p
  output logic [47:0] p,
  output logic [57:0] cascade_out
);
  if (TRIPLE) begin : gen_bad_triple
    only_a_DSP58_has_three_multipliers bad_parameters ();
  end

  // The registers are those of xc7/fl_dsp.sv. The post-adder has a fourth input, W, which takes C
  // where Z has PCIN.
  localparam int EXTRA = LATE ? 1 : 0;
  wire load = valid || !ACCUMULATES;
  wire [1:0] w = CASCADED ? 2'b11 : 2'b00;
  wire [2:0] z = CASCADED ? 3'b001 : ACCUMULATES && !first ? 3'b010 : 3'b011;

  DSP48E2 #(
    .AMULTSEL("AD"), .AREG(EXTRA), .ACASCREG(EXTRA), .DREG(EXTRA), .ADREG(1), .BREG(1 + EXTRA),
    .BCASCREG(1), .CREG(CASCADED ? 0 : 1), .MREG(1), .PREG(1), .INMODEREG(0), .OPMODEREG(0),
    .ALUMODEREG(0), .CARRYINREG(0), .CARRYINSELREG(0)
  ) dsp (
    .CLK(clk), .D(d), .A({{3{a[26]}}, a}), .B(b[17:0]), .C(c), .P(p),
    .PCIN(cascade_in[47:0]), .PCOUT(cascade_out[47:0]), .INMODE(5'b01100),
    .OPMODE({w, z, 4'b01_01}), .ALUMODE({3'b0, INVERT_C}),
    .CARRYIN(CARRY), .CARRYINSEL(3'b0), .ACIN(30'b0), .BCIN(18'b0), .CARRYCASCIN(1'b0),
    .MULTSIGNIN(1'b0),
    .CEA1(1'b1), .CEA2(1'b1), .CEAD(1'b1), .CEB1(1'b1), .CEB2(1'b1), .CEC(1'b1), .CED(1'b1),
    .CEM(1'b1), .CEP(load), .CEALUMODE(1'b0), .CECARRYIN(1'b0), .CECTRL(1'b0), .CEINMODE(1'b0),
    .RSTA(1'b0), .RSTB(1'b0), .RSTC(1'b0), .RSTD(1'b0), .RSTM(1'b0), .RSTP(1'b0),
    .RSTALLCARRYIN(1'b0), .RSTALUMODE(1'b0), .RSTCTRL(1'b0), .RSTINMODE(1'b0));
  assign cascade_out[57:48] = '0;
endmodule

`default_nettype wire
