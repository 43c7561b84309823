// 2 ** -x of each element, in fixed point: an fl_exp2 in each lane.
// Latency 11, one beat per cycle. No combinational path between the ports.
`default_nettype none

module fl_exponential #(
  parameter int LANES = 1,        // elements in a beat
  parameter int X_BITS = 30,      // the rest are fl_exp2's
  parameter int Y_FRACTION = 32,
  parameter logic [95:0] EXP_BITS = {32'd12, 32'd22, 32'd30},
  parameter bit EXP_INLINE = 0,
  parameter EXP_COLUMNS = 0,
  parameter FILES = "",
  localparam int Y_BITS = Y_FRACTION + 1
) (
  input  wire  clk, rst,
  input  wire  x_valid,
  output logic x_ready,
  input  wire  [LANES*X_BITS-1:0] x_data,
  output logic y_valid,
  input  wire  y_ready,
  output logic [LANES*Y_BITS-1:0] y_data
);
  localparam int CYCLES = 10;
  logic [LANES*X_BITS-1:0] operands;
  logic [LANES*Y_BITS-1:0] results;

  always_ff @(posedge clk) operands <= x_data;
  for (genvar l = 0; l < LANES; l++) begin : gen_lane
    fl_exp2 #(.X_BITS(X_BITS), .Y_FRACTION(Y_FRACTION), .CURVE_BITS(EXP_BITS),
              .CURVE_INLINE(EXP_INLINE), .CURVE_COLUMNS(EXP_COLUMNS), .FILES({FILES, "_exp"}))
      exp2 (.clk, .x(operands[l*X_BITS +: X_BITS]), .y(results[l*Y_BITS +: Y_BITS]));
  end

  fl_landing #(.WIDTH(LANES * Y_BITS), .CYCLES(CYCLES), .PLACES(CYCLES + 2)) landing (
    .clk, .rst, .room(x_ready), .claim(x_valid && x_ready), .data(results),
    .y_valid, .y_ready, .y_data);
endmodule

`default_nettype wire
