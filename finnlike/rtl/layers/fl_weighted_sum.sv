// fl_combine's (A_FACTOR x a + B_FACTOR x b + BIAS) >> SHIFT, pipelined to suit wide factors.
//
// With NODES, a graph of adders makes the products' sum, from <FILES>_factors.mem. Without, each
// operand has an fl_multiply_add: the first adds the bias, and the second the first's result.
//
// Latency PIPELINE_DEPTH + 1, one beat per cycle. Each x_ready depends on the other x_valid.
`default_nettype none

module fl_weighted_sum #(
  parameter int LANES = 1,           // elements in a beat of each stream
  parameter int A_BITS = 4,          // of an element of the first stream
  parameter bit A_SIGNED = 0,        // those are two's complement
  parameter int B_BITS = 4,          // of an element of the second
  parameter bit B_SIGNED = 0,        // those are two's complement
  parameter int Y_BITS = 5,          // of a result
  parameter int SHIFT = 0,           // see above
  parameter int F_BITS = 2,          // of a factor, which is signed
  parameter logic [F_BITS-1:0] A_FACTOR = 1, B_FACTOR = 1,
  parameter logic [Y_BITS+SHIFT-1:0] BIAS = 0,  // sums wrap, which is harmless if the last one fits
  // The DSP blocks.
  parameter int A_BLOCKS = 1, B_BLOCKS = 1,      // of each operand's fl_multiply_add
  parameter bit SPLITS_A = 1, SPLITS_B = 1,      // those take pieces of it, else of its factor
  // The graph. synth/fl_adder_graph.sv has the layouts.
  parameter int X_BITS = 4,          // of a type that holds both operands
  parameter int NODES = 0,
  parameter WIDTHS = 0, A_TERMS = 0, B_TERMS = 0, C_TERMS = 0, OFFSETS = 0,
  // The whole.
  parameter int PIPELINE_DEPTH = 6,  // cycles from a pair of input beats to the output FIFO
  parameter int FIFO_DEPTH = 8,      // beats that the output FIFO holds
  parameter FILES = ""               // the stem of the memory image's name
) (
  input  wire  clk, rst,
  input  wire  [1:0] x_valid,
  output logic [1:0] x_ready,
  input  wire  [LANES*(A_BITS+B_BITS)-1:0] x_data,
  output logic y_valid,
  input  wire  y_ready,
  output logic [LANES*Y_BITS-1:0] y_data
);
  localparam int SUM_BITS = Y_BITS + SHIFT;

  // A cycle takes the operands. The second chain starts a cycle before the first one's result.
  if (NODES == 0 && PIPELINE_DEPTH != 1 + 2 * A_BLOCKS + 2 * B_BLOCKS + 1) begin : gen_bad_depth
    PIPELINE_DEPTH_must_be_that_of_the_DSP_blocks bad_parameters ();
  end

  logic [LANES*A_BITS-1:0] a;
  logic [LANES*B_BITS-1:0] b;
  logic [LANES*SUM_BITS-1:0] sums;
  logic [LANES*Y_BITS-1:0] results;
  logic room;

  // The two beats are taken together or not at all.
  wire step = &x_valid && room;
  assign x_ready = {room && x_valid[0], room && x_valid[1]};
  always_ff @(posedge clk) {b, a} <= x_data;

  if (NODES > 0) begin : gen_graph
    localparam int LATENCY = PIPELINE_DEPTH - 2;  // one more cycle adds the bias
    logic [LANES*2*X_BITS-1:0] operands;
    logic [LANES*SUM_BITS-1:0] unbiased;
    for (genvar l = 0; l < LANES; l++) begin : gen_lane
      wire [A_BITS-1:0] own_a = a[l*A_BITS +: A_BITS];
      wire [B_BITS-1:0] own_b = b[l*B_BITS +: B_BITS];
      assign operands[l*2*X_BITS +: 2*X_BITS] = {
          X_BITS'($signed({B_SIGNED && own_b[B_BITS-1], own_b})),
          X_BITS'($signed({A_SIGNED && own_a[A_BITS-1], own_a}))};
      always_ff @(posedge clk)
        sums[l*SUM_BITS +: SUM_BITS] <= unbiased[l*SUM_BITS +: SUM_BITS] + BIAS;
    end
    // Its reset only silences the check for overflow, since these sums may wrap.
    fl_constant_mac #(.WAYS(LANES), .SIMD(2), .X_BITS(X_BITS), .X_SIGNED(A_SIGNED || B_SIGNED),
                      .W_BITS(F_BITS), .W_SIGNED(1'b1), .SUM_BITS(SUM_BITS), .SUM_SIGNED(1'b1),
                      .LATENCY(LATENCY), .NODES(NODES), .WIDTHS(WIDTHS), .A_TERMS(A_TERMS),
                      .B_TERMS(B_TERMS), .C_TERMS(C_TERMS), .OFFSETS(OFFSETS),
                      .FILE({FILES, "_factors.mem"}))
      mac (.clk, .rst(1'b1), .valid(1'b1), .loads({LATENCY{1'b1}}), .x(operands), .sums(unbiased));
  end else begin : gen_blocks
    logic [LANES*B_BITS-1:0] late_b;
    fl_delay #(.WIDTH(LANES * B_BITS), .CYCLES(2 * A_BLOCKS)) delay (
      .clk, .rst(1'b0), .d(b), .q(late_b));
    for (genvar l = 0; l < LANES; l++) begin : gen_lane
      wire [SUM_BITS-1:0] a_term;
      fl_multiply_add #(.A_BITS(A_BITS), .A_SIGNED(A_SIGNED), .B_BITS(F_BITS), .B_SIGNED(1'b1),
                        .C_BITS(SUM_BITS), .P_BITS(SUM_BITS), .BLOCKS(A_BLOCKS),
                        .SPLITS_A(SPLITS_A))
        first (.clk, .a(a[l*A_BITS +: A_BITS]), .b(A_FACTOR), .c(BIAS), .p(a_term));
      fl_multiply_add #(.A_BITS(B_BITS), .A_SIGNED(B_SIGNED), .B_BITS(F_BITS), .B_SIGNED(1'b1),
                        .C_BITS(SUM_BITS), .P_BITS(SUM_BITS), .BLOCKS(B_BLOCKS),
                        .SPLITS_A(SPLITS_B))
        second (.clk, .a(late_b[l*B_BITS +: B_BITS]), .b(B_FACTOR), .c(a_term),
                .p(sums[l*SUM_BITS +: SUM_BITS]));
    end
  end

  for (genvar l = 0; l < LANES; l++) begin : gen_result
    assign results[l*Y_BITS +: Y_BITS] = sums[l*SUM_BITS + SHIFT +: Y_BITS];
  end
  fl_landing #(.WIDTH(LANES * Y_BITS), .CYCLES(PIPELINE_DEPTH), .PLACES(FIFO_DEPTH)) output_fifo (
    .clk, .rst, .room, .claim(step), .data(results), .y_valid, .y_ready, .y_data);
endmodule

`default_nettype wire
