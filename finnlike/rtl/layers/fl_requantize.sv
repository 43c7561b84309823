// y = clamp(round((x * factor + bias) >> shift), LOW, HIGH), with a factor and a bias per channel.
//
// fl_round explains DECREMENT. A tie is a sum whose remainder has no bit set above its GUARD_BITS.
// Each product loses its low DROPPED_BITS before the bias is added.
//
// A word of <FILES>_factors.mem or <FILES>_biases.mem serves the lanes of one beat. With WRITABLE,
// the shift is a register on the bus. The hardware then adds half the divisor, in place of the
// bias doing so, so that every shift rounds alike.
//
// Latency PIPELINE_DEPTH + 1, one beat per cycle. No combinational path between the ports.
`default_nettype none

module fl_requantize #(
  parameter int LANES = 1,           // elements in a beat
  parameter int FOLDS = 1,           // beats until the lanes see the same channels again
  parameter int X_BITS = 8,          // of an input
  parameter bit X_SIGNED = 0,        // inputs are two's complement
  parameter int F_BITS = 8,          // of a factor
  parameter bit F_SIGNED = 0,        // factors are two's complement
  parameter int B_BITS = 8,          // of a stored bias, which is signed
  parameter int B_ZEROS = 0,         // the low bits of a bias, which are 0 and are not stored
  parameter int SUM_BITS = 18,       // of x * factor + bias, which is signed
  parameter int DROPPED_BITS = 0,    // see above
  parameter int Y_BITS = 8,          // of a result
  // Rounding and clamping.
  parameter int SHIFT = 0,           // 0 with WRITABLE
  parameter bit WRITABLE = 0,        // the shift is on the register bus
  parameter int AT = 0,              // its address there
  parameter int GUARD_BITS = 0,      // see above
  parameter logic [7:0] DECREMENT = '0,                   // see above
  parameter logic signed [SUM_BITS-SHIFT-1:0] LOW = '0,   // the least result
  parameter logic signed [SUM_BITS-SHIFT-1:0] HIGH = '0,  // the greatest
  // The memories of factors and biases.
  parameter int F_DEPTH = FOLDS,     // words of factors; fewer than FOLDS are read as by fl_rewind
  parameter int F_WORDS = 1,         // in one of its blocks
  parameter int F_ROUNDS = 1,        // over each block
  parameter int B_DEPTH = FOLDS,     // words of biases
  parameter int B_WORDS = 1,         // as F_WORDS
  parameter int B_ROUNDS = 1,        // as F_ROUNDS
  parameter bit BLOCK = 0,           // they are block RAM
  parameter bit INLINE = 0,          // FACTORS and BIASES hold their contents too
  parameter FACTORS = 0,             // as fl_lut_rom lays out its COLUMNS
  parameter BIASES = 0,              // likewise
  // The multipliers: DSP blocks, or else adder graphs if there are NODES, or else an fl_mac.
  parameter bit DSP = 0,             // use DSP blocks
  parameter int FUSED_BLOCKS = 0,    // with DSP: so many add the bias too; see fl_multiply_add
  parameter bit SPLITS_X = 0,        // each of those takes a piece of x, else of the factor
  parameter int MAC_LATENCY = 2,     // cycles from an input and its factor to their product
  parameter int NODES = 0,           // adders; synth/fl_adder_graph.sv has the layouts of the rest
  parameter WIDTHS = 0,              // the bits of each value
  parameter A_TERMS = 0,             // each adder's first term
  parameter B_TERMS = 0,             // each adder's second term
  parameter C_TERMS = 0,             // each adder's third term
  parameter OFFSETS = 0,             // each product's constant
  // The whole.
  parameter int PIPELINE_DEPTH = 4,  // cycles from an input beat to the output FIFO
  parameter int FIFO_DEPTH = 6,      // beats that the output FIFO holds
  parameter FILES = ""               // the stem of the memory images' names
) (
  input  wire  clk, rst,
  input  wire  [63:0] request,
  output logic [31:0] answer,
  input  wire  x_valid,
  output logic x_ready,
  input  wire  [LANES*X_BITS-1:0] x_data,
  output logic y_valid,
  input  wire  y_ready,
  output logic [LANES*Y_BITS-1:0] y_data
);
  localparam int FOLD_BITS = FOLDS > 1 ? $clog2(FOLDS) : 1;
  localparam int F_ADDR = F_DEPTH > 1 ? $clog2(F_DEPTH) : 1;
  localparam int B_ADDR = B_DEPTH > 1 ? $clog2(B_DEPTH) : 1;
  localparam int FLOOR_BITS = SUM_BITS - SHIFT, SHIFT_BITS = $clog2(SUM_BITS);
  localparam int P_BITS = SUM_BITS + DROPPED_BITS;  // of a product
  localparam int BIAS_BITS = B_BITS + B_ZEROS;
  localparam bit FUSED = FUSED_BLOCKS > 0;

  // A cycle reads the factors, and one adds the biases. A shifter takes one more.
  if (PIPELINE_DEPTH != 1 + MAC_LATENCY + 1 + 32'(WRITABLE)) begin : gen_bad_depth
    PIPELINE_DEPTH_must_be_MAC_LATENCY_plus_2_or_with_WRITABLE_3 bad_parameters ();
  end
  if (WRITABLE && SHIFT != 0) begin : gen_bad_shift
    SHIFT_must_be_0_with_WRITABLE bad_parameters ();
  end
  if (DSP && MAC_LATENCY != (FUSED ? 2 * FUSED_BLOCKS : 1)) begin : gen_bad_latency
    MAC_LATENCY_must_be_that_of_the_DSP_blocks bad_parameters ();
  end
  if (FUSED && (WRITABLE || DROPPED_BITS > 0)) begin : gen_bad_fusion
    FUSED_BLOCKS_must_be_0_with_WRITABLE_or_DROPPED_BITS bad_parameters ();
  end
  if (NODES > 0 && F_DEPTH > 1) begin : gen_bad_folds
    an_adder_graph_needs_one_factor_for_each_lane bad_parameters ();
  end

  // A suffix _1 marks a value one cycle after its step.
  logic [FOLD_BITS-1:0] fold;
  logic [F_ADDR-1:0] factor_addr;
  logic [B_ADDR-1:0] bias_addr, late_bias_addr;
  logic [LANES*X_BITS-1:0] x_1;
  logic [LANES*F_BITS-1:0] factors_1;
  logic [LANES*P_BITS-1:0] products;
  logic [LANES*B_BITS-1:0] biases;
  logic [LANES*Y_BITS-1:0] results;
  logic step_1;
  wire step = x_valid && x_ready;

  fl_counter #(.COUNT(FOLDS)) folds (.clk, .rst, .step, .value(fold), .last());
  if (F_DEPTH == FOLDS) begin : gen_factors_by_fold
    assign factor_addr = fold;
  end else begin : gen_repeated_factors
    fl_rewind #(.DEPTH(F_DEPTH), .WORDS(F_WORDS), .ROUNDS(F_ROUNDS)) addresses (
      .clk, .rst, .step, .addr(factor_addr), .round(), .last_word(), .last_round());
  end
  if (B_DEPTH == FOLDS) begin : gen_biases_by_fold
    assign bias_addr = fold;
  end else begin : gen_repeated_biases
    fl_rewind #(.DEPTH(B_DEPTH), .WORDS(B_WORDS), .ROUNDS(B_ROUNDS)) addresses (
      .clk, .rst, .step, .addr(bias_addr), .round(), .last_word(), .last_round());
  end

  always_ff @(posedge clk) begin
    step_1 <= rst ? 1'b0 : step;
    x_1 <= x_data;
  end

  if (NODES > 0) begin : gen_constant_factors
    fl_constant_mac #(.WAYS(LANES), .X_BITS(X_BITS), .X_SIGNED(X_SIGNED), .W_BITS(F_BITS),
                      .W_SIGNED(F_SIGNED), .SUM_BITS(P_BITS), .SUM_SIGNED(1'b1),
                      .LATENCY(MAC_LATENCY), .NODES(NODES), .WIDTHS(WIDTHS), .A_TERMS(A_TERMS),
                      .B_TERMS(B_TERMS), .C_TERMS(C_TERMS), .OFFSETS(OFFSETS),
                      .FILE({FILES, "_factors.mem"}))
      mac (.clk, .rst, .valid(step_1), .loads({MAC_LATENCY{1'b1}}), .x(x_1), .sums(products));
    assign factors_1 = '0;
  end else begin : gen_stored_factors
    fl_rom #(.WIDTH(LANES * F_BITS), .DEPTH(F_DEPTH), .BLOCK(BLOCK), .INLINE(INLINE),
             .COLUMNS(FACTORS), .FILE({FILES, "_factors.mem"}))
      factor_rom (.clk, .addr(factor_addr), .data(factors_1));

    if (FUSED) begin : gen_no_products
      assign products = '0;
    end else if (DSP) begin : gen_dsp
      wire [LANES*P_BITS-1:0] products_1;
      for (genvar l = 0; l < LANES; l++) begin : gen_lane
        fl_multiply #(.A_BITS(X_BITS), .A_SIGNED(X_SIGNED), .B_BITS(F_BITS), .B_SIGNED(F_SIGNED),
                      .Y_BITS(P_BITS), .DSP(1'b1))
          multiply (.a(x_1[l*X_BITS +: X_BITS]), .b(factors_1[l*F_BITS +: F_BITS]),
                    .y(products_1[l*P_BITS +: P_BITS]));
      end
      always_ff @(posedge clk) products <= products_1;
    end else begin : gen_luts
      fl_mac #(.WAYS(LANES), .X_BITS(X_BITS), .X_SIGNED(X_SIGNED), .W_BITS(F_BITS),
               .W_SIGNED(F_SIGNED), .SUM_BITS(P_BITS), .SUM_SIGNED(1'b1), .LATENCY(MAC_LATENCY))
        mac (.clk, .rst, .valid(step_1), .first(1'b1), .last(step_1), .x(x_1), .w(factors_1),
             .sums(products));
    end
  end

  // The biases are read late, to meet the products: an address is cheaper to delay than a word.
  fl_delay #(.WIDTH(B_ADDR), .CYCLES(FUSED ? 1 : MAC_LATENCY)) delay (
    .clk, .rst(1'b0), .d(bias_addr), .q(late_bias_addr));
  fl_rom #(.WIDTH(LANES * B_BITS), .DEPTH(B_DEPTH), .BLOCK(BLOCK), .INLINE(INLINE),
           .COLUMNS(BIASES), .FILE({FILES, "_biases.mem"}))
    bias_rom (.clk, .addr(late_bias_addr), .data(biases));

  logic [SHIFT_BITS-1:0] shift;
  logic [SUM_BITS-1:0] half_divisor;
  logic [SUM_BITS-1:0] tie_mask;  // the bits of the remainder above its GUARD_BITS
  if (WRITABLE) begin : gen_writable_shift
    fl_store #(.WIDTH(SHIFT_BITS), .DEPTH(1), .WRITABLE(1'b1), .AT(AT),
               .FILE({FILES, "_shift.mem"}))
      store (.clk, .addr(1'b0), .data(shift), .request, .answer);
    always_ff @(posedge clk) begin
      half_divisor <= (SUM_BITS'(1) << shift) >> 1;
      tie_mask <= ~({SUM_BITS{1'b1}} << shift) & ({SUM_BITS{1'b1}} << GUARD_BITS);
    end
  end else begin : gen_constant_shift
    assign {shift, half_divisor, tie_mask, answer} = '0;
  end

  for (genvar l = 0; l < LANES; l++) begin : gen_lane
    wire signed [BIAS_BITS-1:0] bias = BIAS_BITS'(biases[l*B_BITS +: B_BITS]) << B_ZEROS;
    wire signed [SUM_BITS-1:0] product = products[l*P_BITS + DROPPED_BITS +: SUM_BITS];
    logic signed [SUM_BITS-1:0] sum;
    if (FUSED) begin : gen_fused
      fl_multiply_add #(.A_BITS(X_BITS), .A_SIGNED(X_SIGNED), .B_BITS(F_BITS), .B_SIGNED(F_SIGNED),
                        .C_BITS(BIAS_BITS), .P_BITS(SUM_BITS), .BLOCKS(FUSED_BLOCKS),
                        .SPLITS_A(SPLITS_X))
        blocks (.clk, .a(x_1[l*X_BITS +: X_BITS]), .b(factors_1[l*F_BITS +: F_BITS]), .c(bias),
                .p(sum));
    end else begin : gen_adder
      always_ff @(posedge clk) sum <= product + SUM_BITS'(bias) + half_divisor;
    end

    // A shift of GUARD_BITS or fewer has no ties.
    logic signed [FLOOR_BITS-1:0] floor;
    logic tie;
    if (WRITABLE) begin : gen_shifter
      always_ff @(posedge clk) begin
        floor <= FLOOR_BITS'(sum >>> shift);
        tie <= tie_mask[GUARD_BITS] && (sum & tie_mask) == '0;
      end
    end else begin : gen_slice
      localparam logic [SUM_BITS-1:0] ONES = {SUM_BITS{1'b1}};
      localparam logic [SUM_BITS-1:0] TIE_MASK = ~(ONES << SHIFT) & (ONES << GUARD_BITS);
      assign floor = sum[SUM_BITS-1:SHIFT];
      assign tie = SHIFT > GUARD_BITS && (sum & TIE_MASK) == '0;
    end

    logic [Y_BITS-1:0] rounded;
    logic below, above;
    fl_round #(.FLOOR_BITS(FLOOR_BITS), .Y_BITS(Y_BITS), .DECREMENT(DECREMENT), .LOW(LOW),
               .HIGH(HIGH)) round (.floor, .tie, .rounded, .below, .above);
    assign results[l*Y_BITS +: Y_BITS] = below ? Y_BITS'(LOW) : above ? Y_BITS'(HIGH) : rounded;
  end

  fl_landing #(.WIDTH(LANES * Y_BITS), .CYCLES(PIPELINE_DEPTH), .PLACES(FIFO_DEPTH)) output_fifo (
    .clk, .rst, .room(x_ready), .claim(step), .data(results), .y_valid, .y_ready, .y_data);

`ifndef SYNTHESIS
  // Only the first lane is checked, since any other may be spare and hold anything.
  localparam int EXACT_BITS = SUM_BITS + 2;
  wire [EXACT_BITS-1:0] exact_sum =
      EXACT_BITS'(gen_lane[0].product) + EXACT_BITS'(gen_lane[0].bias) + EXACT_BITS'(half_divisor);
  wire [2:0] sign_bits = exact_sum[SUM_BITS-1 +: 3];
  logic adding;

  fl_delay #(.CYCLES(MAC_LATENCY)) check_delay (.clk, .rst, .d(step_1), .q(adding));
  always @(posedge clk) if (!rst) begin
    if (adding) assert (sign_bits == '0 || sign_bits == '1)
      else $fatal(1, "a product and its bias overflow their sum");
  end
`endif
endmodule

`default_nettype wire
