// X_COUNT x W_COUNT dot products, in BLOCKS DSP blocks that add up each other's results.
//
// A block multiplies X_COUNT operands, which lie X_STRIDE bits apart on one port, by W_COUNT
// weights on the other. Each product falls into a field of its own. BIAS makes the sum in a field
// unsigned, so that none borrows from the next. With TERMS 3, a block adds three whole products.
//
// The blocks form a tree. Block b adds block FAN_IN * b + 1 through the dedicated cascade, and with
// a FAN_IN of 2 also the next, through its C port. Fifteen blocks are then only four deep, and few
// inputs have to wait. Those of the blocks in TOP_RANK and the rank after it come first, and those
// of each further rank a cycle later.
//
// With OVERLAP there is one block, whose fields are a bit too short for a product. A product's
// lowest bit is just the AND of its factors' lowest bits, so the post-adder takes that off, and
// leaves its column free for the top bit of the product below.
//
// Latency 3 + TOP_RANK, one set of inputs per cycle. No combinational path between the ports.
`default_nettype none

module fl_dsp_cascade #(
  parameter int BLOCKS = 1,         // in the tree
  parameter int FAN_IN = 1,         // blocks whose results each one adds
  parameter int TOP_RANK = 0,       // at least the most blocks that lie after any one
  parameter int TERMS = 1,          // products that a block adds into a field
  parameter bit X_IS_LONG = 0,      // operands take the long port; else weights do
  parameter int X_COUNT = 1,        // operands in a term
  parameter int X_BITS = 4,         // of an operand
  parameter bit X_SIGNED = 0,       // operands are two's complement
  parameter int X_STRIDE = 8,       // bits from one to the next
  parameter int W_COUNT = 1,        // weights in a term
  parameter int W_BITS = 4,         // of a weight
  parameter bit W_SIGNED = 0,       // weights are two's complement
  parameter int W_STRIDE = 8,       // bits from one to the next
  parameter bit OVERLAP = 0,        // see above
  parameter bit ACCUMULATES = 0,    // a lone block with one field sums its steps: see fl_dsp
  parameter logic [47:0] BIAS = 0,  // added to each field; with OVERLAP, 0 or half its range
  localparam int SPACING = X_STRIDE < W_STRIDE ? X_STRIDE : W_STRIDE,  // from a field to the next
  localparam int FIELDS = X_COUNT * W_COUNT, FIELD_BITS = OVERLAP ? SPACING + 1 : SPACING,
  localparam int X_WIDTH = TERMS * X_COUNT * X_BITS, W_WIDTH = TERMS * W_COUNT * W_BITS
) (
  input  wire  clk, valid, first,
  input  wire  [BLOCKS*X_WIDTH-1:0] x,        // [block][term][operand]
  input  wire  [BLOCKS*W_WIDTH-1:0] w,        // [block][term][weight]
  output logic [FIELDS*FIELD_BITS-1:0] fields // [operand][weight]
);
  if (OVERLAP && (BLOCKS > 1 || TOP_RANK > 0)) begin : gen_bad_overlap
    blocks_with_OVERLAP_cannot_be_cascaded bad_parameters ();
  end
  if (X_IS_LONG ? W_SIGNED && W_COUNT > 1 : X_SIGNED && X_COUNT > 1) begin : gen_bad_signs
    signed_values_cannot_share_the_short_port bad_parameters ();
  end

  // Where a field starts in a block's result.
  function automatic integer column(input integer field);
    column = field / W_COUNT * X_STRIDE + field % W_COUNT * W_STRIDE;
  endfunction

  function automatic logic [47:0] in_every_field(input logic [47:0] value);
    integer f;
    in_every_field = '0;
    for (f = 0; f < FIELDS; f++) in_every_field = in_every_field + (value << column(f));
  endfunction

  // The first block of a rank. Each rank has FAN_IN times as many as the one after it.
  function automatic integer first_of(input integer rank);
    first_of = FAN_IN == 1 ? rank : 2 ** rank - 1;
  endfunction

  localparam logic [47:0] BIASES = in_every_field(BIAS);
  wire [47:0] addend;  // of the block at the far end
  wire [47:0] results[0:BLOCKS-1];
  wire [57:0] cascades[0:BLOCKS-1];

  for (genvar b = 0; b < BLOCKS; b++) begin : gen_block
    localparam int NEAR = FAN_IN * b + 1, FAR = FAN_IN * b + FAN_IN;  // the blocks that it adds
    localparam bit CASCADED = NEAR < BLOCKS, ADDS_TWO = FAR > NEAR && FAR < BLOCKS;
    wire [26:0] x_word, x_signs, w_word, w_signs;
    fl_dsp_port #(.COUNT(X_COUNT), .BITS(X_BITS), .SIGNED(X_SIGNED), .STRIDE(X_STRIDE),
                  .TERMS(TERMS), .TERM_BITS(X_IS_LONG ? 9 : 8))
      operands (.values(x[b*X_WIDTH +: X_WIDTH]), .word(x_word), .signs(x_signs));
    fl_dsp_port #(.COUNT(W_COUNT), .BITS(W_BITS), .SIGNED(W_SIGNED), .STRIDE(W_STRIDE),
                  .TERMS(TERMS), .TERM_BITS(X_IS_LONG ? 8 : 9))
      weights (.values(w[b*W_WIDTH +: W_WIDTH]), .word(w_word), .signs(w_signs));
    fl_dsp #(.LATE(b < first_of(TOP_RANK)), .CASCADED(CASCADED), .TRIPLE(TERMS == 3),
             .INVERT_C(OVERLAP), .CARRY(OVERLAP && BIAS == '0), .ACCUMULATES(ACCUMULATES))
      dsp (.clk, .valid, .first, .d(X_IS_LONG ? x_word : w_word),
           .a(X_IS_LONG ? x_signs : w_signs), .b(X_IS_LONG ? w_word[23:0] : x_word[23:0]),
           .c(ADDS_TWO ? results[FAR%BLOCKS] : b == BLOCKS - 1 ? addend : 48'd0),
           .cascade_in(CASCADED ? cascades[NEAR%BLOCKS] : 58'd0),
           .p(results[b]), .cascade_out(cascades[b]));
  end

  if (OVERLAP) begin : gen_overlap
    // Each product is odd, n cycles later. The lowest overlaps no other, and keeps its own bit.
    logic [FIELDS-1:1] odd_1, odd_2, odd_3;
    logic [47:0] odd_columns;
    for (genvar f = 1; f < FIELDS; f++) begin : gen_field
      // Spelt as a reset, the AND takes no LUT.
      always_ff @(posedge clk) odd_1[f] <= x[f/W_COUNT*X_BITS] ? w[f%W_COUNT*W_BITS] : 1'b0;
      assign fields[f*FIELD_BITS +: FIELD_BITS] = {results[0][column(f)+1 +: SPACING], odd_3[f]};
    end
    always_ff @(posedge clk) {odd_2, odd_3} <= {odd_1, odd_2};
    always_comb begin
      odd_columns = '0;
      for (int f = 1; f < FIELDS; f++) odd_columns |= 48'(odd_1[f]) << column(f);
    end
    // The block inverts this. A bias is the lowest bit of the next field, so it is cleared where
    // that product is odd. With no bias, the CARRY completes a subtraction.
    assign addend = BIAS == '0 ? odd_columns : odd_columns | ~BIASES;
    assign fields[0 +: FIELD_BITS] = results[0][0 +: FIELD_BITS];
  end else begin : gen_apart
    assign addend = BIASES;
    for (genvar f = 0; f < FIELDS; f++) begin : gen_field
      assign fields[f*FIELD_BITS +: FIELD_BITS] = results[0][column(f) +: FIELD_BITS];
    end
  end
endmodule

`default_nettype wire
