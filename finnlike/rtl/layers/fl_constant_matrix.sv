// A fully unrolled fl_matrix_vector whose weights are constants of the logic. Each input beat
// holds whole vectors and gives all their results, so nothing is counted, replayed or fetched.
//
// With an output FIFO: latency PIPELINE_DEPTH + 1, and no combinational path between the ports.
// With none, the stages of the adders stall: latency MAC_LATENCY, and x_ready depends on y_ready.
// One beat per cycle.
`default_nettype none

module fl_constant_matrix #(
  // The arithmetic: see fl_constant_mac.
  parameter int PIXELS = 1,         // pixels in a beat
  parameter int WAYS = 1,           // groups, each with operands of its own
  parameter int PE = 1,             // results of each group
  parameter int SIMD = 1,           // operands of each group
  parameter int X_BITS = 1,         // of an operand
  parameter bit X_SIGNED = 0,       // operands are two's complement
  parameter int W_BITS = 1,         // of a weight in <FILES>_weights.mem
  parameter bit W_SIGNED = 0,       // weights are two's complement
  parameter int SUM_BITS = 8,       // of a sum
  parameter bit SUM_SIGNED = 0,     // sums are two's complement
  parameter logic [8*7-1:0] PRODUCT = "integer",  // or "ternary", "bipolar"
  parameter int MAC_LATENCY = 2,    // cycles from operands to sums
  // The same weights as adders: synth/fl_adder_graph.sv has the layouts.
  parameter int NODES = 1,          // adders
  parameter int IN_SERIES = 1,      // levels of them in a stage
  parameter HEIGHTS = 0,            // the levels after each adder
  parameter WIDTHS = 0,             // the bits of each value
  parameter A_TERMS = 0,            // each adder's first term
  parameter B_TERMS = 0,            // each adder's second term
  parameter C_TERMS = 0,            // each adder's third term
  parameter OFFSETS = 0,            // each result's constant
  // The thresholds: see fl_threshold_search.
  parameter int STAGES = 0,         // of the search; with 0, the results are the sums
  parameter int FOLDS = 1,          // beats until the lanes see the same channels again
  parameter int T_BITS = SUM_BITS,  // of a threshold
  parameter int Y_BITS = SUM_BITS,  // of a result
  parameter logic [8*6-1:0] LEVEL_MAP = "rising",  // or "mixed", "table"
  parameter logic [Y_BITS-1:0] BASE = '0,          // the lowest level
  parameter logic [STAGES:0] BLOCK_STAGES = '0,    // a bit for each stage in block RAM
  parameter logic [STAGES:0] INLINE_STAGES = '0,   // a bit for each stage in TABLES
  parameter TABLES = 0,             // as fl_threshold_search lays them out
  // The whole.
  parameter int INPUT_REGISTERS = 2,  // before the adders, where the operands fan out
  parameter int PIPELINE_DEPTH = 4, // cycles from an input beat to the output FIFO
  parameter int FIFO_DEPTH = 6,     // beats that the output FIFO holds; 0 for none
  parameter FILES = "",             // the stem of the memory images' names
  localparam int X_WIDTH = PIXELS * WAYS * SIMD * X_BITS,
  localparam int RESULTS = PIXELS * WAYS * PE
) (
  input  wire  clk, rst,
  input  wire  x_valid,
  output logic x_ready,
  input  wire  [X_WIDTH-1:0] x_data,
  output logic y_valid,
  input  wire  y_ready,
  output logic [RESULTS*Y_BITS-1:0] y_data
);
  localparam int SEARCH_LATENCY = PIPELINE_DEPTH - INPUT_REGISTERS - MAC_LATENCY;

  if (STAGES == 0 && SEARCH_LATENCY != 0) begin : gen_bad_depth
    PIPELINE_DEPTH_must_be_MAC_LATENCY_plus_INPUT_REGISTERS bad_parameters ();
  end
  if (FIFO_DEPTH == 0 && (STAGES > 0 || INPUT_REGISTERS > 0)) begin : gen_bad_fifo
    thresholds_and_INPUT_REGISTERS_need_a_FIFO_DEPTH bad_parameters ();
  end

  logic operands_valid;
  logic [X_WIDTH-1:0] operands;
  logic [MAC_LATENCY-1:0] loads;
  logic [RESULTS*SUM_BITS-1:0] sums;
  logic [RESULTS*Y_BITS-1:0] results;
  wire step = x_valid && x_ready;

  fl_delay #(.CYCLES(INPUT_REGISTERS)) valid_delay (.clk, .rst, .d(step), .q(operands_valid));
  fl_delay #(.WIDTH(X_WIDTH), .CYCLES(INPUT_REGISTERS)) operand_delay (
    .clk, .rst(1'b0), .d(x_data), .q(operands));

  fl_constant_mac #(.PIXELS(PIXELS), .WAYS(WAYS), .PE(PE), .SIMD(SIMD), .X_BITS(X_BITS),
                    .X_SIGNED(X_SIGNED), .W_BITS(W_BITS), .W_SIGNED(W_SIGNED), .SUM_BITS(SUM_BITS),
                    .SUM_SIGNED(SUM_SIGNED), .PRODUCT(PRODUCT), .LATENCY(MAC_LATENCY),
                    .NODES(NODES), .WIDTHS(WIDTHS), .A_TERMS(A_TERMS), .B_TERMS(B_TERMS),
                    .C_TERMS(C_TERMS), .OFFSETS(OFFSETS), .IN_SERIES(IN_SERIES), .HEIGHTS(HEIGHTS),
                    .FILE({FILES, "_weights.mem"}))
    mac (.clk, .rst, .valid(operands_valid), .loads, .x(operands), .sums);

  if (STAGES > 0) begin : gen_thresholds
    logic sums_valid;
    fl_delay #(.CYCLES(MAC_LATENCY)) delay (.clk, .rst, .d(operands_valid), .q(sums_valid));
    fl_threshold_search #(.LANES(RESULTS), .FOLDS(FOLDS), .STAGES(STAGES), .X_BITS(SUM_BITS),
                          .SIGNED(SUM_SIGNED), .T_BITS(T_BITS), .Y_BITS(Y_BITS),
                          .LEVEL_MAP(LEVEL_MAP), .BASE(BASE), .LATENCY(SEARCH_LATENCY),
                          .BLOCK_STAGES(BLOCK_STAGES), .INLINE_STAGES(INLINE_STAGES),
                          .TABLES(TABLES), .FILES(FILES))
      search (.clk, .rst, .valid(sums_valid), .x(sums), .y(results), .request(64'b0), .answer());
  end else begin : gen_sums
    assign results = sums;
  end

  if (FIFO_DEPTH > 0) begin : gen_fifo
    assign loads = '1;
    fl_landing #(.WIDTH(RESULTS * Y_BITS), .CYCLES(PIPELINE_DEPTH), .PLACES(FIFO_DEPTH)) fifo (
      .clk, .rst, .room(x_ready), .claim(step), .data(results), .y_valid, .y_ready, .y_data);
  end else begin : gen_stalls
    fl_stages #(.STAGES(MAC_LATENCY)) stages (
      .clk, .rst, .x_valid, .x_ready, .y_valid, .y_ready, .loads);
    assign y_data = results;
  end

`ifndef SYNTHESIS
  // The adders take only the bits that WIDTHS gives an operand, or as many as a sum has. Only the
  // first pixel is checked, since any other may be spare and hold anything.
  localparam logic [8*(1+WAYS*SIMD)-1:0] OPERAND_WIDTHS = (8 * (1 + WAYS * SIMD))'(WIDTHS);
  for (genvar i = 0; i < WAYS * SIMD; i++) begin : gen_check
    localparam int BITS = 32'(OPERAND_WIDTHS[8*(1+i) +: 8]);
    if (BITS > 0 && BITS < X_BITS && BITS < SUM_BITS) begin : gen_narrow
      wire [X_BITS-1:0] x = x_data[i*X_BITS +: X_BITS];
      wire fits = x[X_BITS-1:BITS] == {(X_BITS - BITS){X_SIGNED && x[BITS-1]}};
      always @(posedge clk)
        if (!rst && step) assert (fits) else $fatal(1, "an operand has more bits than its adders");
    end
  end
`endif
endmodule

`default_nettype wire
