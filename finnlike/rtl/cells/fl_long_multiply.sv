// a x b of any widths, by long multiplication: a stage for each piece of b, from the lowest.
// The low bits of a stage's sum are final, and the next stage adds the rest to its own product.
// In DSP blocks, a is cut into tiles as well. Each has a register, so no path joins two blocks.
//
// Latency 1, plus 1 with DSP, plus the pieces if there are several. One result per cycle.
// No combinational path.
`default_nettype none

module fl_long_multiply #(
  parameter int A_BITS = 8,      // of a
  parameter bit A_SIGNED = 0,    // a is two's complement
  parameter int B_BITS = 8,      // of b
  parameter bit B_SIGNED = 0,    // b is two's complement
  parameter int PIECE_BITS = 4,  // of b in each stage, beside its sign
  parameter bit DSP = 0,         // the pieces are multiplied in DSP blocks
  parameter int TILE_BITS = 17   // of a in each block, beside its sign
) (
  input  wire  clk,
  input  wire  [A_BITS-1:0] a,
  input  wire  [B_BITS-1:0] b,
  output logic [A_BITS+B_BITS-1:0] y
);
  function automatic integer parts(input integer bits, input integer each);
    parts = bits > each ? (bits - 1) / each + 1 : 1;
  endfunction

  localparam int PIECES = parts(B_BITS - 32'(B_SIGNED), PIECE_BITS);
  localparam int TILES = DSP ? parts(A_BITS - 32'(A_SIGNED), TILE_BITS) : 1;

  for (genvar k = 0; k < PIECES; k++) begin : gen_piece
    localparam bit IS_TOP = k == PIECES - 1;
    localparam int LOW = k * PIECE_BITS, BITS = IS_TOP ? B_BITS - LOW : PIECE_BITS;
    localparam int SUM_BITS = A_BITS + BITS;
    wire [A_BITS-1:0] late_a;
    wire [BITS-1:0] piece;
    logic [SUM_BITS-1:0] product, sum;

    fl_delay #(.WIDTH(A_BITS + BITS), .CYCLES(k)) operands (
      .clk, .rst(1'b0), .d({a, b[LOW +: BITS]}), .q({late_a, piece}));

    for (genvar t = 0; t < TILES; t++) begin : gen_tile
      localparam bit HAS_SIGN = A_SIGNED && t == TILES - 1, PIECE_HAS_SIGN = B_SIGNED && IS_TOP;
      localparam int FIRST = t * TILE_BITS, WIDTH = t == TILES - 1 ? A_BITS - FIRST : TILE_BITS;
      wire [WIDTH+BITS-1:0] partial, late_partial;
      wire is_negative = (HAS_SIGN || PIECE_HAS_SIGN) && late_partial[WIDTH+BITS-1];
      wire [SUM_BITS-1:0] term = SUM_BITS'({{A_BITS{is_negative}}, late_partial}) << FIRST;
      wire [SUM_BITS-1:0] so_far;

      fl_multiply #(.A_BITS(WIDTH), .A_SIGNED(HAS_SIGN), .B_BITS(BITS), .B_SIGNED(PIECE_HAS_SIGN),
                    .Y_BITS(WIDTH + BITS), .DSP(DSP))
        multiply (.a(late_a[FIRST +: WIDTH]), .b(piece), .y(partial));
      fl_delay #(.WIDTH(WIDTH + BITS), .CYCLES(32'(DSP))) block_register (
        .clk, .rst(1'b0), .d(partial), .q(late_partial));
      if (t == 0) begin : gen_lowest
        assign so_far = term;
      end else begin : gen_higher
        assign so_far = gen_tile[t-1].so_far + term;
      end
    end
    always_ff @(posedge clk) product <= gen_tile[TILES-1].so_far;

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
