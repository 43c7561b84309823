// cells/fl_mac.sv, which explains the ports, as pipelined adder trees behind LUTs, tables or DSPs.
// The trees get the cycles of LATENCY that the products and the accumulator leave.
//
// Latency LATENCY, one step per cycle. No combinational path between the ports.
`default_nettype none

module fl_mac #(
  parameter int PIXELS = 1,       // vectors that share their weights
  parameter int WAYS = 1,         // vectors of a pixel, each with weights of its own
  parameter int PE = 1,           // sums of each vector
  parameter int SIMD = 1,         // operands of each vector in a step
  parameter int BEATS = 1,        // steps in every sum
  parameter int X_BITS = 1,       // of an operand
  parameter bit X_SIGNED = 0,     // operands are two's complement
  parameter int W_BITS = 1,       // of a weight
  parameter bit W_SIGNED = 0,     // weights are two's complement
  parameter int SUM_BITS = 8,     // of a sum
  parameter bit SUM_SIGNED = 0,   // for simulation only
  parameter logic [8*7-1:0] PRODUCT = "integer",  // or "ternary", "bipolar", "xnor"
  parameter bit DSP = 0,          // multiply in DSP blocks, else in LUTs
  parameter logic [71:0] DSP_PACKING = 0,  // see fl_dsp_mac
  parameter int FOLDS = 1,        // sums until the weights repeat
  parameter int TABLE_MAX = 0,    // above 0, the weights are in tables
  parameter TABLES = 0,           // see fl_table_mac
  parameter STARTS = 0,           // likewise
  parameter int LATENCY = 2       // cycles from a step to `sums`
) (
  input  wire  clk, rst, valid, first, last,
  input  wire  [PIXELS*WAYS*SIMD*X_BITS-1:0] x,
  input  wire  [WAYS*PE*SIMD*W_BITS-1:0] w,
  output logic [PIXELS*WAYS*PE*SUM_BITS-1:0] sums
);
  localparam int VECTOR_BITS = SIMD * X_BITS, ROW_BITS = SIMD * W_BITS;
  localparam int LEVELS = LATENCY - 2;  // fl_dot's leaves and its accumulator take a cycle each

  if (DSP && (PRODUCT == "bipolar" || PRODUCT == "xnor")) begin : gen_bad_product
    a_DSP_block_cannot_take_bipolar_or_xnor_weights bad_parameters ();
  end

  // The control arrives with the step's total, in the accumulator's cycle.
  logic total_valid, total_first;
  fl_delay #(.WIDTH(2), .CYCLES(LATENCY - 1)) control (
    .clk, .rst(1'b0), .d({valid, first}), .q({total_valid, total_first}));

  if (TABLE_MAX > 0) begin : gen_tables
    fl_table_mac #(.PIXELS(PIXELS), .WAYS(WAYS), .PE(PE), .SIMD(SIMD), .BEATS(BEATS), .FOLDS(FOLDS),
                   .X_BITS(X_BITS), .X_SIGNED(X_SIGNED), .SUM_BITS(SUM_BITS), .TABLE_MAX(TABLE_MAX),
                   .TABLES(TABLES), .STARTS(STARTS), .LATENCY(LATENCY))
      tables (.clk, .rst, .valid, .last, .x, .sums);
  end else if (DSP) begin : gen_dsp
    fl_dsp_mac #(.PIXELS(PIXELS), .WAYS(WAYS), .PE(PE), .SIMD(SIMD), .BEATS(BEATS), .X_BITS(X_BITS),
                 .X_SIGNED(X_SIGNED), .W_BITS(W_BITS), .W_SIGNED(W_SIGNED), .SUM_BITS(SUM_BITS),
                 .PACKING(DSP_PACKING), .LATENCY(LATENCY))
      blocks (.clk, .valid(total_valid), .first(total_first), .x, .w, .sums);
  end else begin : gen_luts
    for (genvar v = 0; v < PIXELS * WAYS; v++) begin : gen_vector
      wire [VECTOR_BITS-1:0] x_vector = x[v*VECTOR_BITS +: VECTOR_BITS];
      wire [SUM_BITS-1:0] operand_sum;
      if (PRODUCT == "bipolar") begin : gen_operand_sum
        // A result is twice the operands under a +1, less all operands. Every PE shares that
        // second sum, which is an input of their accumulators and so has one level fewer.
        fl_dot #(.SIMD(SIMD), .X_BITS(X_BITS), .X_SIGNED(X_SIGNED), .SUM_BITS(SUM_BITS),
                 .LEVELS(LEVELS - 1))
          dot (.clk, .valid(total_valid), .first(total_first), .x(x_vector), .w({SIMD{1'b1}}),
               .operand_sum(SUM_BITS'(0)), .sum(operand_sum));
      end else begin : gen_no_operand_sum
        assign operand_sum = '0;
      end
      for (genvar p = 0; p < PE; p++) begin : gen_pe
        localparam int ROW = (v % WAYS) * PE + p;
        fl_dot #(.SIMD(SIMD), .BEATS(BEATS), .X_BITS(X_BITS), .X_SIGNED(X_SIGNED), .W_BITS(W_BITS),
                 .W_SIGNED(W_SIGNED), .SUM_BITS(SUM_BITS), .PRODUCT(PRODUCT), .LEVELS(LEVELS))
          dot (.clk, .valid(total_valid), .first(total_first), .x(x_vector),
               .w(w[ROW*ROW_BITS +: ROW_BITS]), .operand_sum,
               .sum(sums[(v*PE + p)*SUM_BITS +: SUM_BITS]));
      end
    end
  end
endmodule

`default_nettype wire
