// Turns weights that are stored as floating-point numbers into integers.
//
// A stored weight is {exponent, significand}, and stands for significand << exponent. The exponent
// is unsigned, and no greater than BITS - SIGNIFICAND_BITS.
//
// Latency 1, one word per cycle, and never stalls. No combinational path between the ports.
`default_nettype none

module fl_weight_decoder #(
  parameter int LANES = 1,             // weights in a word
  parameter int EXPONENT_BITS = 1,     // of a stored weight
  parameter int SIGNIFICAND_BITS = 1,  // likewise
  parameter bit SIGNED = 0,            // significands and weights are two's complement
  parameter int BITS = 2,              // of a weight
  localparam int STORED_BITS = EXPONENT_BITS + SIGNIFICAND_BITS
) (
  input  wire  clk,
  input  wire  [LANES*STORED_BITS-1:0] stored,
  output logic [LANES*BITS-1:0] weights
);
  if (BITS <= SIGNIFICAND_BITS) begin : gen_bad_bits
    BITS_must_exceed_SIGNIFICAND_BITS bad_parameters ();
  end

  logic [LANES*BITS-1:0] decoded;
  for (genvar l = 0; l < LANES; l++) begin : gen_lane
    wire [EXPONENT_BITS-1:0] exponent;
    wire [SIGNIFICAND_BITS-1:0] significand;
    wire negative = SIGNED && significand[SIGNIFICAND_BITS-1];
    wire [BITS-1:0] extended = {{(BITS - SIGNIFICAND_BITS){negative}}, significand};
    assign {exponent, significand} = stored[l*STORED_BITS +: STORED_BITS];
    assign decoded[l*BITS +: BITS] = extended << exponent;
  end
  always_ff @(posedge clk) weights <= decoded;
endmodule

`default_nettype wire
