// cells/fl_multiply_add.sv with no LUT: a chain of blocks, one for each 17 bits of an operand.
// The low 17 bits of a block's result are final, and the next block adds the rest.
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
  localparam int PIECE = 17, TOP = PIECE * (BLOCKS - 1);
  localparam int A_SIGNED_BITS = A_BITS + 32'(!A_SIGNED), B_SIGNED_BITS = B_BITS + 32'(!B_SIGNED);
  localparam int WHOLE_BITS = SPLITS_A ? B_SIGNED_BITS : A_SIGNED_BITS;
  localparam int SPLIT_BITS = SPLITS_A ? A_SIGNED_BITS : B_SIGNED_BITS;

  if (WHOLE_BITS > 25 || SPLIT_BITS > TOP + 18 || C_BITS > 47) begin : gen_bad_widths
    the_operands_must_fit_the_ports_of_the_BLOCKS bad_parameters ();
  end

  wire signed [A_BITS:0] signed_a = {A_SIGNED && a[A_BITS-1], a};
  wire signed [B_BITS:0] signed_b = {B_SIGNED && b[B_BITS-1], b};
  wire [WHOLE_BITS-1:0] whole = SPLITS_A ? WHOLE_BITS'(signed_b) : WHOLE_BITS'(signed_a);
  wire [TOP+17:0] split = SPLITS_A ? (TOP + 18)'(signed_a) : (TOP + 18)'(signed_b);
  wire signed [TOP+47:0] total;

  for (genvar k = 0; k < BLOCKS; k++) begin : gen_block
    localparam bit IS_TOP = k == BLOCKS - 1;  // its piece has the sign
    wire [17:0] piece = {IS_TOP && split[PIECE*k + 17], split[PIECE*k +: PIECE]};
    wire signed [WHOLE_BITS-1:0] late_whole;
    wire signed [17:0] late_piece;
    wire signed [47:0] addend, result;

    fl_delay #(.WIDTH(WHOLE_BITS + 18), .CYCLES(2 * k)) operands (
      .clk, .rst(1'b0), .d({whole, piece}), .q({late_whole, late_piece}));
    if (k == 0) begin : gen_first
      assign addend = 48'(c);
    end else begin : gen_later
      assign addend = gen_block[k-1].result >>> PIECE;
    end
    fl_dsp block (.clk, .a(27'b0), .d(27'(late_whole)), .b(24'(late_piece)), .c(addend),
                  .p(result), .cascade_in(58'b0), .cascade_out(), .valid(1'b1), .first(1'b1));
    if (IS_TOP) begin : gen_top
      assign total[TOP +: 48] = result;
    end else begin : gen_final_bits
      fl_delay #(.WIDTH(PIECE), .CYCLES(2 * (BLOCKS - 1 - k))) final_bits (
        .clk, .rst(1'b0), .d(result[PIECE-1:0]), .q(total[PIECE*k +: PIECE]));
    end
  end
  assign p = P_BITS'(total);
endmodule

`default_nettype wire
