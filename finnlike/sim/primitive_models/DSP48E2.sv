// Xilinx UltraScale+: the multiplier block, in the modes of dsp_datapath.
module DSP48E2 #(
  parameter AMULTSEL = "A",
  parameter int AREG = 1, ACASCREG = 1, BREG = 1, BCASCREG = 1, CREG = 1, DREG = 1, ADREG = 1,
  parameter int MREG = 1, PREG = 1, INMODEREG = 1, OPMODEREG = 1, ALUMODEREG = 1,
  parameter int CARRYINREG = 1, CARRYINSELREG = 1
) (
  input  logic CLK, CARRYIN, CARRYCASCIN, MULTSIGNIN,
  input  logic [29:0] A, ACIN,
  input  logic [17:0] B, BCIN,
  input  logic [47:0] C, PCIN,
  input  logic [26:0] D,
  input  logic [8:0] OPMODE,
  input  logic [4:0] INMODE,
  input  logic [3:0] ALUMODE,
  input  logic [2:0] CARRYINSEL,
  input  logic CEA1, CEA2, CEAD, CEB1, CEB2, CEC, CED, CEM, CEP,
  input  logic CEALUMODE, CECARRYIN, CECTRL, CEINMODE,
  input  logic RSTA, RSTB, RSTC, RSTD, RSTM, RSTP, RSTALLCARRYIN, RSTALUMODE, RSTCTRL, RSTINMODE,
  output logic [47:0] P, PCOUT
);
  localparam bit REGISTERS_KNOWN = MREG == 1 && PREG == 1 && ACASCREG == AREG && BCASCREG == 1
      && INMODEREG + OPMODEREG + ALUMODEREG + CARRYINREG + CARRYINSELREG == 0;
  wire running = &{CEA1, CEA2, CEAD, CEB1, CEB2, CEC, CED, CEM}
      && {RSTA, RSTB, RSTC, RSTD, RSTM, RSTP, RSTALLCARRYIN, CARRYINSEL} == '0;

  dsp_datapath #(.LONG(27), .SHORT(18), .WIDE(48), .AREG(AREG), .BREG(BREG), .CREG(CREG),
                 .DREG(DREG), .ADREG(ADREG))
    datapath (.clk(CLK), .modelled(REGISTERS_KNOWN && running && AMULTSEL == "AD"),
              .inmode(INMODE), .opmode(OPMODE), .alumode(ALUMODE), .carry(CARRYIN),
              .a(A[26:0]), .b(B), .c(C), .d(D), .pcin(PCIN), .load(CEP), .p(P));
  assign PCOUT = P;
endmodule
