// The logarithm of a fixed-point x, in the unit that the tables have. x is at least 1, or else 0,
// which counts as 1.
//
// The leading one gives an octave, whose logarithm is a constant. An fl_quadratic gives that of the
// 25 bits after it. Both have 4 guard bits, which are dropped from their sum.
//
// Latency 10, one result per cycle. No combinational path.
`default_nettype none

module fl_logarithm #(
  parameter int X_WHOLE = 2,      // x's bits before its point
  parameter int X_FRACTION = 26,  // those after it: at least 25
  parameter int Y_BITS = 26,      // of the result, which is unsigned
  localparam int GUARD_BITS = 4, SUM_BITS = Y_BITS + GUARD_BITS,
  parameter logic [X_WHOLE*SUM_BITS-1:0] OCTAVES = 0,            // for x = 1, 2, 4 and so on
  parameter logic [95:0] CURVE_BITS = {32'd12, 32'd22, 32'd30},  // fl_quadratic's BITS
  parameter bit CURVE_INLINE = 0,                                // its INLINE
  parameter CURVE_COLUMNS = 0,                                   // its COLUMNS
  parameter FILES = ""                                           // its FILES
) (
  input  wire  clk,
  input  wire  [X_WHOLE+X_FRACTION-1:0] x,
  output logic [Y_BITS-1:0] y
);
  localparam int MANTISSA_BITS = 25, CURVE_CYCLES = 7;
  localparam int OCTAVE_BITS = X_WHOLE > 1 ? $clog2(X_WHOLE) : 1;

  if (X_FRACTION < MANTISSA_BITS) begin : gen_bad_fraction
    X_FRACTION_must_be_at_least_25 bad_parameters ();
  end

  logic [OCTAVE_BITS-1:0] octave, late_octave;
  logic [X_WHOLE+MANTISSA_BITS-1:0] leading_bits;
  logic [MANTISSA_BITS-1:0] mantissa;
  always_ff @(posedge clk) begin
    octave <= '0;
    for (int i = 1; i < X_WHOLE; i++) if (x[X_FRACTION+i]) octave <= OCTAVE_BITS'(i);
    leading_bits <= x[X_WHOLE+X_FRACTION-1 -: X_WHOLE + MANTISSA_BITS];
    mantissa <= MANTISSA_BITS'(leading_bits >> octave);
  end

  logic signed [CURVE_BITS[31:0]-1:0] of_mantissa;
  fl_quadratic #(.SEGMENT_BITS(7), .BITS(CURVE_BITS), .INLINE(CURVE_INLINE),
                 .COLUMNS(CURVE_COLUMNS), .FILES(FILES))
    curve (.clk, .x(mantissa), .y(of_mantissa));
  fl_delay #(.WIDTH(OCTAVE_BITS), .CYCLES(CURVE_CYCLES)) beside_curve (
    .clk, .rst(1'b0), .d(octave), .q(late_octave));

  logic [SUM_BITS-1:0] of_octave;
  wire [SUM_BITS-1:0] sum = of_octave + SUM_BITS'(of_mantissa);
  always_ff @(posedge clk) begin
    of_octave <= '0;
    for (int i = 0; i < X_WHOLE; i++)
      if (late_octave == OCTAVE_BITS'(i)) of_octave <= OCTAVES[i*SUM_BITS +: SUM_BITS];
    y <= sum[GUARD_BITS +: Y_BITS];
  end
endmodule

`default_nettype wire
