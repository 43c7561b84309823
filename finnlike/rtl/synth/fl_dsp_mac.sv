// cells/fl_mac.sv, which explains the ports, in DSP blocks. Cascades of blocks add up as many
// products as they can, and an fl_adder_tree for each sum adds up the cascades. A block
// that makes all the products of one sum is its accumulator too.
//
// PACKING holds the parameters of fl_dsp_cascade, which depend on the family's block. If it is 0,
// each product is left to synthesis.
//
// Latency LATENCY, one step per cycle. `valid` and `first` belong to the last of those cycles.
// No combinational path between the ports.
`default_nettype none

module fl_dsp_mac #(
  parameter int PIXELS = 1,            // vectors that share their weights
  parameter int WAYS = 1,              // vectors of a pixel, each with weights of its own
  parameter int PE = 1,                // sums of each vector
  parameter int SIMD = 1,              // operands of each vector in a step
  parameter int BEATS = 1,             // steps in every sum
  parameter int X_BITS = 1,            // of an operand
  parameter bit X_SIGNED = 0,          // operands are two's complement
  parameter int W_BITS = 1,            // of a weight
  parameter bit W_SIGNED = 0,          // weights are two's complement
  parameter int SUM_BITS = 8,          // of a sum
  parameter logic [71:0] PACKING = 0,  // a byte each, as they are named below
  parameter int LATENCY = 4            // cycles from a step to `sums`
) (
  input  wire  clk, valid, first,
  input  wire  [PIXELS*WAYS*SIMD*X_BITS-1:0] x,
  input  wire  [WAYS*PE*SIMD*W_BITS-1:0] w,
  output logic [PIXELS*WAYS*PE*SUM_BITS-1:0] sums
);
  localparam bit PACKED = PACKING != '0;
  localparam logic [71:0] BYTES = PACKED ? PACKING : {9{8'd1}};
  localparam bit W_NARROW = PACKED && BYTES[0];  // no weight is the least value of its type
  localparam bit X_IS_LONG = BYTES[8];
  localparam int X_COUNT = 32'(BYTES[16 +: 8]), W_COUNT = 32'(BYTES[24 +: 8]);
  localparam int X_STRIDE = 32'(BYTES[32 +: 8]), W_STRIDE = 32'(BYTES[40 +: 8]);
  localparam int TERMS = 32'(BYTES[48 +: 8]), BLOCKS = 32'(BYTES[56 +: 8]);
  localparam int FAN_IN = 32'(BYTES[64 +: 8]);

  // The greatest magnitudes of the factors below and above 0, and so those of a product.
  localparam logic [127:0] X_BELOW = 128'(X_SIGNED) << (X_BITS - 1);
  localparam logic [127:0] X_ABOVE = (128'd1 << X_BITS) - 1 - X_BELOW;
  localparam logic [127:0] W_SIGN = 128'(W_SIGNED) << (W_BITS - 1);
  localparam logic [127:0] W_BELOW = W_SIGN - 128'(W_SIGNED && W_NARROW);
  localparam logic [127:0] W_ABOVE = (128'd1 << W_BITS) - 1 - W_SIGN;
  localparam logic [127:0] BELOW = greater(X_BELOW * W_ABOVE, X_ABOVE * W_BELOW);
  localparam logic [127:0] ABOVE = greater(X_ABOVE * W_ABOVE, X_BELOW * W_BELOW);

  function automatic logic [127:0] greater(input logic [127:0] a, input logic [127:0] b);
    greater = a > b ? a : b;
  endfunction

  // A leaf of the trees is the sum of LEAF_TERMS products, each with a BIAS that makes it unsigned.
  // A lone product of PRODUCT_BITS gets half their range, and any other just what it needs.
  localparam int SPACING = X_STRIDE < W_STRIDE ? X_STRIDE : W_STRIDE;
  localparam bit OVERLAP = PACKED && (BELOW + ABOVE) >> SPACING != '0;
  localparam bit LONE = !PACKED || OVERLAP;
  localparam int PRODUCT_BITS = PACKED ? SPACING + 1 : X_BITS + W_BITS;
  localparam bit HAS_SIGN = PACKED ? BELOW != '0 : X_SIGNED || W_SIGNED;
  localparam logic [127:0] BIAS = LONE ? 128'(HAS_SIGN) << (PRODUCT_BITS - 1) : BELOW;
  localparam int LEAF_TERMS = BLOCKS * TERMS, LEAVES = (SIMD + LEAF_TERMS - 1) / LEAF_TERMS;
  localparam int LEAF_BITS = LONE ? PRODUCT_BITS : SPACING;
  localparam logic [127:0] LEAF_MAX =
      LONE ? (128'd1 << PRODUCT_BITS) - 1 : (BELOW + ABOVE) * 128'(LEAF_TERMS);

  if (LEAF_MAX >> LEAF_BITS != '0 || BELOW > BIAS || BIAS + ABOVE > LEAF_MAX) begin : gen_bad_sum
    the_products_of_a_cascade_overflow_their_field bad_parameters ();
  end

  // How many blocks lie between this one and the last of its cascade.
  function automatic integer rank(input integer block);
    integer b;
    rank = 0;
    for (b = block; b > 0; b = (b - 1) / FAN_IN) rank = rank + 1;
  endfunction

  // A block that accumulates takes the accumulator's cycle, as if another came before it.
  localparam bit ACCUMULATES = PACKED && SIMD == 1 && X_COUNT * W_COUNT == 1 && SUM_BITS <= SPACING;
  localparam int TOP_RANK = ACCUMULATES ? 1 : rank(BLOCKS - 1), CASCADE_LATENCY = 3 + TOP_RANK;
  localparam int LANES = LEAVES * LEAF_TERMS;  // SIMD, in whole cascades
  // The pixels and the PEs, in whole blocks.
  localparam int ALL_PIXELS = (PIXELS + X_COUNT - 1) / X_COUNT * X_COUNT;
  localparam int ALL_PES = (PE + W_COUNT - 1) / W_COUNT * W_COUNT;

  for (genvar g = 0; g < WAYS; g++) begin : gen_way
    // A block works a cycle after those before it. It has a register to wait in for one cycle, and
    // all blocks of a lane share those for any more.
    for (genvar i = 0; i < LANES; i++) begin : gen_lane
      localparam int LATE = TOP_RANK - rank(i % LEAF_TERMS / TERMS), SKEW = LATE > 1 ? LATE - 1 : 0;
      wire [ALL_PIXELS*X_BITS-1:0] operands;
      wire [ALL_PES*W_BITS-1:0] weights;
      if (i < SIMD) begin : gen_used
        wire [PIXELS*X_BITS-1:0] x_now, x_late;
        wire [PE*W_BITS-1:0] w_now, w_late;
        for (genvar v = 0; v < PIXELS; v++) begin : gen_pixel
          assign x_now[v*X_BITS +: X_BITS] = x[((v*WAYS + g)*SIMD + i)*X_BITS +: X_BITS];
        end
        for (genvar p = 0; p < PE; p++) begin : gen_pe
          assign w_now[p*W_BITS +: W_BITS] = w[((g*PE + p)*SIMD + i)*W_BITS +: W_BITS];
        end
        fl_flops #(.WIDTH(PIXELS * X_BITS + PE * W_BITS), .CYCLES(SKEW)) skew (
          .clk, .d({x_now, w_now}), .q({x_late, w_late}));
        assign operands = (ALL_PIXELS * X_BITS)'(x_late);
        assign weights = (ALL_PES * W_BITS)'(w_late);
      end else begin : gen_spare
        assign {operands, weights} = '0;
      end
    end

    for (genvar v = 0; v < PIXELS; v = v + X_COUNT) begin : gen_pixels
      for (genvar p = 0; p < PE; p = p + W_COUNT) begin : gen_pes
        for (genvar l = 0; l < LEAVES; l++) begin : gen_leaf
          localparam int LEFT = SIMD - l * LEAF_TERMS, USED = LEFT < LEAF_TERMS ? LEFT : LEAF_TERMS;
          localparam int OWN_BLOCKS = (USED + TERMS - 1) / TERMS;
          wire [OWN_BLOCKS*TERMS*X_COUNT*X_BITS-1:0] operands;
          wire [OWN_BLOCKS*TERMS*W_COUNT*W_BITS-1:0] weights;
          wire [X_COUNT*W_COUNT*LEAF_BITS-1:0] fields;
          for (genvar i = 0; i < OWN_BLOCKS * TERMS; i++) begin : gen_term
            assign operands[i*X_COUNT*X_BITS +: X_COUNT*X_BITS] =
                gen_lane[l*LEAF_TERMS + i].operands[v*X_BITS +: X_COUNT*X_BITS];
            assign weights[i*W_COUNT*W_BITS +: W_COUNT*W_BITS] =
                gen_lane[l*LEAF_TERMS + i].weights[p*W_BITS +: W_COUNT*W_BITS];
          end
          if (PACKED) begin : gen_cascade
            fl_dsp_cascade #(.BLOCKS(OWN_BLOCKS), .FAN_IN(FAN_IN), .TOP_RANK(TOP_RANK),
                             .TERMS(TERMS), .X_IS_LONG(X_IS_LONG), .X_COUNT(X_COUNT),
                             .X_BITS(X_BITS), .X_SIGNED(X_SIGNED), .X_STRIDE(X_STRIDE),
                             .W_COUNT(W_COUNT), .W_BITS(W_BITS), .W_SIGNED(W_SIGNED),
                             .W_STRIDE(W_STRIDE), .OVERLAP(OVERLAP), .ACCUMULATES(ACCUMULATES),
                             .BIAS(ACCUMULATES ? 48'd0 : 48'(BIAS * 128'(USED))))
              cascade (.clk, .valid, .first, .x(operands), .w(weights), .fields);
          end else begin : gen_inferred
            fl_product #(.X_BITS(X_BITS), .X_SIGNED(X_SIGNED), .W_BITS(W_BITS), .W_SIGNED(W_SIGNED))
              product (.clk, .x(operands), .w(weights), .y(fields));
          end
        end

        for (genvar f = 0; f < X_COUNT * W_COUNT; f++) begin : gen_field
          localparam int PIXEL = v + f / W_COUNT, RESULT = p + f % W_COUNT;
          localparam int SUM = (PIXEL * WAYS + g) * PE + RESULT;
          if (ACCUMULATES) begin : gen_whole_sum
            assign sums[SUM*SUM_BITS +: SUM_BITS] = SUM_BITS'(gen_leaf[0].fields);
          end else if (PIXEL < PIXELS && RESULT < PE) begin : gen_sum
            wire [LEAVES*LEAF_BITS-1:0] leaves;
            for (genvar l = 0; l < LEAVES; l++) begin : gen_gather
              assign leaves[l*LEAF_BITS +: LEAF_BITS] =
                  gen_leaf[l].fields[f*LEAF_BITS +: LEAF_BITS];
            end
            fl_adder_tree #(.LANES(LEAVES), .LEAF_BITS(LEAF_BITS), .TERM_MAX(LEAF_MAX),
                            .BIAS(BIAS * 128'(SIMD)), .LEVELS(LATENCY - CASCADE_LATENCY - 1),
                            .SUM_BITS(SUM_BITS), .BEATS(BEATS))
              tree (.clk, .valid, .first, .leaves, .operand_sum(SUM_BITS'(0)),
                    .sum(sums[SUM*SUM_BITS +: SUM_BITS]));
          end
        end
      end
    end
  end
endmodule

`default_nettype wire
