// a x b of any widths, by long multiplication: a stage for each piece of b, from the lowest.
// The low bits of a stage's sum are final, and the next stage adds the rest to its own product.
//
// Latency PIECES + 1, or 1 for a single piece. One result per cycle. No combinational path.
`default_nettype none

module fl_long_multiply #(
  parameter int A_BITS = 8,      // of a
  parameter bit A_SIGNED = 0,    // a is two's complement
  parameter int B_BITS = 8,      // of b
  parameter bit B_SIGNED = 0,    // b is two's complement
  parameter int PIECE_BITS = 4,  // of b in each stage, beside its sign
  parameter bit DSP = 0          // the pieces are multiplied in DSP blocks
) (
  input  wire  clk,
  input  wire  [A_BITS-1:0] a,
  input  wire  [B_BITS-1:0] b,
  output logic [A_BITS+B_BITS-1:0] y
);
  localparam int MAGNITUDE_BITS = B_BITS - 32'(B_SIGNED);
  localparam int PIECES = MAGNITUDE_BITS > 0 ? (MAGNITUDE_BITS - 1) / PIECE_BITS + 1 : 1;

  for (genvar k = 0; k < PIECES; k++) begin : gen_piece
    localparam bit IS_TOP = k == PIECES - 1;
    localparam int LOW = k * PIECE_BITS, BITS = IS_TOP ? B_BITS - LOW : PIECE_BITS;
    localparam int SUM_BITS = A_BITS + BITS;
    wire [A_BITS-1:0] late_a;
    wire [BITS-1:0] piece;
    logic [SUM_BITS-1:0] partial, product, sum;

    fl_delay #(.WIDTH(A_BITS + BITS), .CYCLES(k)) operands (
      .clk, .rst(1'b0), .d({a, b[LOW +: BITS]}), .q({late_a, piece}));
    fl_multiply #(.A_BITS(A_BITS), .A_SIGNED(A_SIGNED), .B_BITS(BITS),
                  .B_SIGNED(B_SIGNED && IS_TOP), .Y_BITS(SUM_BITS), .DSP(DSP))
      multiply (.a(late_a), .b(piece), .y(partial));
    always_ff @(posedge clk) product <= partial;

    if (PIECES == 1) begin : gen_only
      assign sum = product;
    end else if (k == 0) begin : gen_first
      always_ff @(posedge clk) sum <= product;
    end else begin : gen_later
      wire [A_BITS-1:0] carried = gen_piece[k-1].sum[PIECE_BITS +: A_BITS];
      always_ff @(posedge clk) sum <= product + {{BITS{A_SIGNED && carried[A_BITS-1]}}, carried};
    end

    if (IS_TOP) begin : gen_top
      assign y[LOW +: SUM_BITS] = sum;
    end else begin : gen_final_bits
      fl_delay #(.WIDTH(BITS), .CYCLES(PIECES - 1 - k)) final_bits (
        .clk, .rst(1'b0), .d(sum[BITS-1:0]), .q(y[LOW +: BITS]));
    end
  end
endmodule

`default_nettype wire
