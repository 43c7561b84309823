// Matrix times vector, with optional thresholds on the sums. This module only joins the parts:
//
//   x --> fl_matrix_sequencer --> fl_mac --> fl_threshold_search --> fl_landing --> y
//                 ^ handshake       ^ weights
//                 +- weight source -+
//
// A weight source gives one word for each step, in the order of <FILES>_weights.mem, over and
// over. It has a valid/ready handshake, and its data follows FETCH_LATENCY cycles after a transfer.
// The other parts know no more of it. Weights that are constants of the logic need neither source
// nor sequencer: see fl_constant_matrix. Weights that are stored with an exponent take one cycle
// more, in an fl_weight_decoder.
//
// PIXELS that share their weights lie side by side in the beats. With FRAME_PIXELS they come in
// turn: the sequencer then gathers a batch of them, and an fl_pixel_landing sends it on.
//
// One step per cycle. Latency PIPELINE_DEPTH + 1 from the last step of a sum, and 1 more for a
// batch. The only combinational path is, with "external" weights, from each input's valid to the
// other's ready.
`default_nettype none

module fl_matrix_vector #(
  // The loops: see fl_matrix_sequencer.
  parameter int BEATS = 1,          // steps for each sum
  parameter int PASSES = 1,         // passes over each vector, for PE results each
  parameter int SETS = 1,           // matrices that consecutive vectors use in turn
  parameter int SPAN = 1,           // every SPAN-th beat is part-filled
  parameter int LAST_LANES = 1,     // the operands in such a beat
  parameter logic [8*11-1:0] REPLAY_STYLE = "distributed",  // or "block"
  parameter int FRAME_PIXELS = 0,   // of a frame, if a beat holds only one pixel
  parameter int SLICES = 1,         // sets in such a beat
  // The arithmetic: see fl_mac.
  parameter int PIXELS = 1,         // pixels at once, which share their weights
  parameter int WAYS = 1,           // groups at once, each with weights of its own
  parameter int PE = 1,             // results of each group at once
  parameter int SIMD = 1,           // operands of each result at once
  parameter int X_BITS = 1,         // of an operand
  parameter bit X_SIGNED = 0,       // operands are two's complement
  parameter int W_BITS = 1,         // of a weight
  parameter bit W_SIGNED = 0,       // weights are two's complement
  parameter int SUM_BITS = 8,       // of a sum
  parameter bit SUM_SIGNED = 0,     // sums are two's complement
  parameter logic [8*7-1:0] PRODUCT = "integer",  // or "ternary", "bipolar", "xnor"
  parameter bit DSP = 0,            // multiply in DSP blocks, else in LUTs
  parameter logic [71:0] DSP_PACKING = 0,  // how products share them: see fl_dsp_mac
  parameter int W_TABLE_MAX = 0,    // above 0, synthesis has tables of the weights' sums instead
  parameter W_TABLES = 0,           // see fl_table_mac
  parameter W_STARTS = 0,           // likewise
  parameter int MAC_LATENCY = 2,    // cycles from operands to sums
  // The weight source: fl_weight_stream on a second input if "external", else fl_weight_memory.
  parameter logic [8*11-1:0] W_STYLE = "distributed",  // or "block", "ultra", "external"
  parameter bit WRITABLE = 0,       // the memory is on the register bus
  parameter int AT = 0,             // its address there
  parameter bit INLINE = 0,         // COLUMNS holds its contents too
  parameter COLUMNS = 0,            // as fl_lut_rom lays them out
  parameter int EXPONENT_BITS = 0,  // of a stored weight; with 0, it is stored as an integer
  parameter int SIGNIFICAND_BITS = W_BITS,  // likewise
  // The thresholds: see fl_threshold_search.
  parameter int STAGES = 0,         // of the search; with 0, the results are the sums
  parameter int FOLDS = 1,          // output beats until the lanes see the same channels again
  parameter int T_BITS = SUM_BITS,  // of a threshold
  parameter int Y_BITS = SUM_BITS,  // of a result
  parameter logic [8*6-1:0] LEVEL_MAP = "rising",  // or "mixed", "table"
  parameter logic [Y_BITS-1:0] BASE = '0,          // the lowest level
  parameter logic [STAGES:0] BLOCK_STAGES = '0,    // a bit for each stage in block RAM
  parameter logic [STAGES:0] INLINE_STAGES = '0,   // a bit for each stage in TABLES
  parameter TABLES = 0,             // as fl_threshold_search lays them out
  // The whole.
  parameter int PIPELINE_DEPTH = 4, // cycles from a step to the output FIFO
  parameter int FIFO_DEPTH = 6,     // beats that the output FIFO holds
  parameter FIFO_STYLE = "distributed",  // or "block", for a batch
  parameter FILES = "",             // the stem of the memory images' names
  localparam int INPUTS = W_STYLE == "external" ? 2 : 1,
  localparam int BATCH = FRAME_PIXELS > 0 ? PIXELS : 1,
  localparam int OPERAND_WIDTH = PIXELS * WAYS * SIMD * X_BITS,
  localparam int X_WIDTH = OPERAND_WIDTH / BATCH * SLICES,
  localparam int W_LANES = WAYS * PE * SIMD,
  localparam int W_WIDTH = W_LANES * (EXPONENT_BITS + SIGNIFICAND_BITS),
  localparam int RESULTS = PIXELS * WAYS * PE
) (
  input  wire  clk, rst,
  input  wire  [63:0] request,
  output logic [31:0] answer,
  input  wire  [INPUTS-1:0] x_valid,
  output logic [INPUTS-1:0] x_ready,
  input  wire  [X_WIDTH+(INPUTS-1)*W_WIDTH-1:0] x_data,
  output logic y_valid,
  input  wire  y_ready,
  output logic [RESULTS/BATCH*Y_BITS-1:0] y_data
);
  localparam int FETCH_LATENCY = 2, DECODE_LATENCY = EXPONENT_BITS > 0 ? 1 : 0;
  localparam int SEARCH_LATENCY = PIPELINE_DEPTH - FETCH_LATENCY - DECODE_LATENCY - MAC_LATENCY;

  if (LAST_LANES < SIMD && X_WIDTH > SIMD * X_BITS) begin : gen_bad_lanes
    SIMD_must_divide_the_vector_when_a_beat_holds_several bad_parameters ();
  end
  if (STAGES == 0 && SEARCH_LATENCY != 0) begin : gen_bad_depth
    PIPELINE_DEPTH_must_be_MAC_LATENCY_plus_2_or_with_EXPONENT_BITS_3 bad_parameters ();
  end

  logic w_valid, w_ready, has_credit, takes_credit;
  logic fetched_valid, fetched_first, fetched_last, valid, first, last;
  logic [OPERAND_WIDTH-1:0] fetched_operands, operands;
  logic [W_WIDTH-1:0] stored;
  logic [W_LANES*W_BITS-1:0] weights;
  logic [RESULTS*SUM_BITS-1:0] sums;
  logic [RESULTS*Y_BITS-1:0] results;

  if (W_STYLE == "external") begin : gen_stream
    fl_weight_stream #(.WIDTH(W_WIDTH)) source (
      .clk, .x_valid(x_valid[1]), .x_ready(x_ready[1]), .x_data(x_data[X_WIDTH +: W_WIDTH]),
      .w_valid, .w_ready, .weights(stored));
    assign answer = '0;
  end else begin : gen_memory
    fl_weight_memory #(.WIDTH(W_WIDTH), .DEPTH(SETS * PASSES * BEATS), .STYLE(W_STYLE),
                       .WRITABLE(WRITABLE), .AT(AT), .INLINE(INLINE), .COLUMNS(COLUMNS),
                       .FILE({FILES, "_weights.mem"}))
      source (.clk, .rst, .request, .answer, .w_valid, .w_ready, .weights(stored));
  end

  fl_matrix_sequencer #(.WIDTH(OPERAND_WIDTH / BATCH), .BEATS(BEATS), .PASSES(PASSES),
                        .BATCH(BATCH), .SETS(SETS), .SLICES(SLICES), .FRAME_PIXELS(FRAME_PIXELS),
                        .SPAN(SPAN), .SPARE_BITS((SIMD - LAST_LANES) * X_BITS),
                        .REPLAY_STYLE(REPLAY_STYLE))
    sequencer (.clk, .rst, .x_valid(x_valid[0]), .x_ready(x_ready[0]), .x_data(x_data[X_WIDTH-1:0]),
               .w_valid, .w_ready, .has_credit, .takes_credit, .valid(fetched_valid),
               .first(fetched_first), .last(fetched_last), .operands(fetched_operands));

  if (EXPONENT_BITS > 0) begin : gen_decoder
    fl_weight_decoder #(.LANES(W_LANES), .EXPONENT_BITS(EXPONENT_BITS),
                        .SIGNIFICAND_BITS(SIGNIFICAND_BITS), .SIGNED(W_SIGNED), .BITS(W_BITS))
      decoder (.clk, .stored, .weights);
    always_ff @(posedge clk) begin
      {valid, first, operands} <= {fetched_valid, fetched_first, fetched_operands};
      last <= rst ? 1'b0 : fetched_last;
    end
  end else begin : gen_integers
    assign {valid, first, last} = {fetched_valid, fetched_first, fetched_last};
    assign operands = fetched_operands;
    assign weights = stored;
  end

  fl_mac #(.PIXELS(PIXELS), .WAYS(WAYS), .PE(PE), .SIMD(SIMD), .BEATS(BEATS), .X_BITS(X_BITS),
           .X_SIGNED(X_SIGNED), .W_BITS(W_BITS), .W_SIGNED(W_SIGNED), .SUM_BITS(SUM_BITS),
           .SUM_SIGNED(SUM_SIGNED), .PRODUCT(PRODUCT), .DSP(DSP), .DSP_PACKING(DSP_PACKING),
           .FOLDS(SETS * PASSES), .TABLE_MAX(W_TABLE_MAX), .TABLES(W_TABLES), .STARTS(W_STARTS),
           .LATENCY(MAC_LATENCY))
    mac (.clk, .rst, .valid, .first, .last, .x(operands), .w(weights), .sums);

  if (STAGES > 0) begin : gen_thresholds
    logic sums_valid;
    fl_delay #(.CYCLES(MAC_LATENCY)) delay (.clk, .rst, .d(last), .q(sums_valid));
    fl_threshold_search #(.LANES(RESULTS), .FOLDS(FOLDS), .STAGES(STAGES), .X_BITS(SUM_BITS),
                          .SIGNED(SUM_SIGNED), .T_BITS(T_BITS), .Y_BITS(Y_BITS),
                          .LEVEL_MAP(LEVEL_MAP), .BASE(BASE), .LATENCY(SEARCH_LATENCY),
                          .BLOCK_STAGES(BLOCK_STAGES), .INLINE_STAGES(INLINE_STAGES),
                          .TABLES(TABLES), .FILES(FILES))
      search (.clk, .rst, .valid(sums_valid), .x(sums), .y(results), .request, .answer());
  end else begin : gen_sums
    assign results = sums;
  end

  if (BATCH > 1) begin : gen_batch
    fl_pixel_landing #(.WIDTH(WAYS * PE * Y_BITS), .PIXELS(BATCH), .FRAME_PIXELS(FRAME_PIXELS),
                       .WORDS(SETS * PASSES), .CYCLES(PIPELINE_DEPTH), .PLACES(FIFO_DEPTH),
                       .STYLE(FIFO_STYLE))
      output_fifo (.clk, .rst, .room(has_credit), .claim(takes_credit), .data(results),
                   .y_valid, .y_ready, .y_data);
  end else begin : gen_in_order
    fl_landing #(.WIDTH(RESULTS * Y_BITS), .CYCLES(PIPELINE_DEPTH), .PLACES(FIFO_DEPTH))
      output_fifo (.clk, .rst, .room(has_credit), .claim(takes_credit), .data(results),
                   .y_valid, .y_ready, .y_data);
  end
endmodule

`default_nettype wire
