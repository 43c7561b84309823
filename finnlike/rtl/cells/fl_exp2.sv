// 2 ** -x in fixed point, rounded down. An fl_quadratic takes x's fraction, and a shifter the rest.
// Latency 9, one result per cycle. No combinational path.
`default_nettype none

module fl_exp2 #(
  parameter int X_BITS = 30,      // of x, which is unsigned and has 24 after its point
  parameter int Y_FRACTION = 32,  // the result's bits after its point. It has one before
  parameter logic [95:0] CURVE_BITS = {32'd12, 32'd22, 32'd30},  // fl_quadratic's BITS
  parameter bit CURVE_INLINE = 0,                                // its INLINE
  parameter CURVE_COLUMNS = 0,                                   // its COLUMNS
  parameter FILES = ""                                           // its FILES
) (
  input  wire  clk,
  input  wire  [X_BITS-1:0] x,
  output logic [Y_FRACTION:0] y
);
  localparam int X_FRACTION = 24, CURVE_FRACTION = 28, CURVE_CYCLES = 7;
  localparam int SHIFT_BITS = $clog2(Y_FRACTION + 2), FINE_BITS = 2;

  logic [CURVE_BITS[31:0]-1:0] curve;
  fl_quadratic #(.SEGMENT_BITS(6), .BITS(CURVE_BITS), .INLINE(CURVE_INLINE),
                 .COLUMNS(CURVE_COLUMNS), .FILES(FILES))
    of_fraction (.clk, .x(X_FRACTION'(x)), .y(curve));

  // The greatest shift leaves nothing, and so stands for all greater ones.
  wire [63:0] whole = 64'(x) >> X_FRACTION;
  wire underflows = (whole >> SHIFT_BITS) != '0;
  logic [SHIFT_BITS-1:0] shift;
  fl_delay #(.WIDTH(SHIFT_BITS), .CYCLES(CURVE_CYCLES)) late_shift (
    .clk, .rst(1'b0), .d(underflows ? '1 : SHIFT_BITS'(whole)), .q(shift));

  wire [CURVE_FRACTION+Y_FRACTION:0] widened = {curve[CURVE_FRACTION:0], Y_FRACTION'(0)};
  logic [Y_FRACTION:0] partly_shifted;
  logic [SHIFT_BITS-1:0] coarse_shift;
  always_ff @(posedge clk) begin
    partly_shifted <= widened[CURVE_FRACTION +: Y_FRACTION + 1] >> shift[FINE_BITS-1:0];
    coarse_shift <= {shift[SHIFT_BITS-1:FINE_BITS], FINE_BITS'(0)};
    y <= partly_shifted >> coarse_shift;
  end
endmodule

`default_nettype wire
