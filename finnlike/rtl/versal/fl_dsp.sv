// p = (d - a) x b + c, all signed and in 48 bits, in a DSP58.
// Latency 3, and 2 from c; one result per cycle. No combinational path between the ports.
`default_nettype none

module fl_dsp #(
  parameter bit LATE = 0,      // a, b and d pass one register more
  parameter bit CASCADED = 0,  // cascade_in is added too, and it and c have latency 1
  parameter bit ACCUMULATES = 0,  // p itself is added in place of c, unless `first`
  parameter bit INVERT_C = 0,  // ~c is added in place of c; not with CASCADED
  parameter bit CARRY = 0,     // 1 is added too
  parameter bit TRIPLE = 0     // the product is the dot product of the thirds of d and b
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
  // It is set up as in xcup/fl_dsp.sv. The dot product has no pre-adder, so d then enters at A, and
  // A's second register takes the place of AD. Each mode has an instance of its own, since a choice
  // between strings of two lengths pads the shorter.
  localparam int EXTRA = LATE ? 1 : 0, C_RANKS = CASCADED ? 0 : 1;
  wire load = valid || !ACCUMULATES;
  wire [2:0] z = CASCADED ? 3'b001 : ACCUMULATES && !first ? 3'b010 : 3'b011;
  wire [8:0] opmode = {CASCADED ? 2'b11 : 2'b00, z, 4'b01_01};
  wire [57:0] whole;
  assign p = whole[47:0];

`define FL_DSP58_ATTRIBUTES \
  .BREG(1 + EXTRA), .BCASCREG(1), .CREG(C_RANKS), .MREG(1), .PREG(1), .INMODEREG(0), \
  .OPMODEREG(0), .ALUMODEREG(0), .CARRYINREG(0), .CARRYINSELREG(0)
`define FL_DSP58_PORTS \
  .CLK(clk), .B(b), .C({{10{c[47]}}, c}), .P(whole), .PCIN(cascade_in), .PCOUT(cascade_out), \
  .OPMODE(opmode), .ALUMODE({3'b0, INVERT_C}), .CARRYIN(CARRY), .CARRYINSEL(3'b0), .NEGATE(3'b0), \
  .ACIN(34'b0), .BCIN(24'b0), .CARRYCASCIN(1'b0), .MULTSIGNIN(1'b0), .ASYNC_RST(1'b0), \
  .CEA1(1'b1), .CEA2(1'b1), .CEAD(1'b1), .CEB1(1'b1), .CEB2(1'b1), .CEC(1'b1), .CED(1'b1), \
  .CEM(1'b1), .CEP(load), .CEALUMODE(1'b0), .CECARRYIN(1'b0), .CECTRL(1'b0), .CEINMODE(1'b0), \
  .RSTA(1'b0), .RSTB(1'b0), .RSTC(1'b0), .RSTD(1'b0), .RSTM(1'b0), .RSTP(1'b0), \
  .RSTALLCARRYIN(1'b0), .RSTALUMODE(1'b0), .RSTCTRL(1'b0), .RSTINMODE(1'b0)

  if (TRIPLE) begin : gen_dot_product
    DSP58 #(.DSP_MODE("INT8"), .AMULTSEL("A"), .AREG(1 + EXTRA), .ACASCREG(1 + EXTRA), .DREG(0),
            .ADREG(0), `FL_DSP58_ATTRIBUTES)
      dsp (.A({7'b0, d}), .D(27'b0), .INMODE(5'b00000), `FL_DSP58_PORTS);
  end else begin : gen_product
    DSP58 #(.DSP_MODE("INT24"), .AMULTSEL("AD"), .AREG(EXTRA), .ACASCREG(EXTRA), .DREG(EXTRA),
            .ADREG(1), `FL_DSP58_ATTRIBUTES)
      dsp (.A({{7{a[26]}}, a}), .D(d), .INMODE(5'b01100), `FL_DSP58_PORTS);
  end

`undef FL_DSP58_ATTRIBUTES
`undef FL_DSP58_PORTS
endmodule

`default_nettype wire
