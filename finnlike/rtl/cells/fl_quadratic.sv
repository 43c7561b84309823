// A smooth function of a fraction, in 2 ** SEGMENT_BITS quadratic pieces.
//
// The high bits of x choose a piece. The other 18 are r, from -1 to 1 across the piece, and
// y = c0 + r * (c1 + r * c2), with each product rounded down. Coefficient n is in <FILES>_<n>.mem.
//
// Latency 7, one result per cycle. No combinational path.
`default_nettype none

module fl_quadratic #(
  parameter int SEGMENT_BITS = 6,                         // of x, that choose a piece
  parameter logic [95:0] BITS = {32'd12, 32'd22, 32'd30}, // of c2, c1 and c0: see below
  parameter bit INLINE = 0,                               // see fl_lut_rom
  parameter COLUMNS = 0,                                  // likewise: those of c0, c1 and c2
  parameter FILES = "",                                   // the stem of the images' names
  localparam int R_BITS = 18, Y_BITS = BITS[31:0]
) (
  input  wire  clk,
  input  wire  [SEGMENT_BITS+R_BITS-1:0] x,
  output logic signed [Y_BITS-1:0] y
);
  localparam int SEGMENTS = 1 << SEGMENT_BITS, POINT = R_BITS - 1;
  localparam int MULTIPLY_CYCLES = 3;

  // Horner's rule. Term n is c<n> + r * (term n + 1), and has the signed bits of its coefficient.
  for (genvar n = 2; n >= 0; n--) begin : gen_term
    localparam int WIDTH = BITS[32*n +: 32];
    localparam int COLUMN = (n > 0 ? BITS[31:0] : 0) + (n > 1 ? BITS[63:32] : 0);
    // A multiplier takes its addend one cycle after its operands, which come a cycle after x.
    localparam int READ_CYCLE = n == 2 ? 0 : 1 + (1 - n) * MULTIPLY_CYCLES;
    logic [SEGMENT_BITS-1:0] segment;
    logic [WIDTH-1:0] coefficient, value;

    fl_delay #(.WIDTH(SEGMENT_BITS), .CYCLES(READ_CYCLE)) late_segment (
      .clk, .rst(1'b0), .d(x[R_BITS +: SEGMENT_BITS]), .q(segment));
    fl_lut_rom #(.WIDTH(WIDTH), .DEPTH(SEGMENTS), .INLINE(INLINE),
                 .COLUMNS((WIDTH * SEGMENTS)'(COLUMNS >> COLUMN * SEGMENTS)),
                 .FILE({FILES, "_", 8'(48 + n), ".mem"}))
      coefficients (.clk, .addr(segment), .data(coefficient));

    if (n == 2) begin : gen_innermost
      assign value = coefficient;
    end else begin : gen_outer
      logic [R_BITS-1:0] r;
      logic [WIDTH+POINT-1:0] total;
      fl_delay #(.WIDTH(R_BITS), .CYCLES(READ_CYCLE)) late_r (
        .clk, .rst(1'b0), .d({!x[POINT], x[POINT-1:0]}), .q(r));
      fl_multiply_add #(.A_BITS(BITS[32*(n+1) +: 32]), .A_SIGNED(1), .B_BITS(R_BITS), .B_SIGNED(1),
                        .C_BITS(WIDTH + POINT), .P_BITS(WIDTH + POINT))
        multiply (.clk, .a(gen_term[n+1].value), .b(r), .c({coefficient, POINT'(0)}), .p(total));
      assign value = total[POINT +: WIDTH];
    end
  end
  assign y = gen_term[0].value;
endmodule

`default_nettype wire
