// The product of two streams. It is fl_matrix_vector, with weights that arrive on input 1:
//
//   input 0 --> fl_matrix_sequencer --> fl_mac --> fl_landing --> y
//                       ^ handshake       ^ weights
//   input 1 --> fl_operand_buffer --------+
//
// The first step with a matrix comes at least 1 cycle after its last beat. One step per cycle, and
// latency MAC_LATENCY + 3 from the last step of a sum. No combinational path between the ports.
`default_nettype none

module fl_matrix_product #(
  // The loops: see fl_matrix_sequencer.
  parameter int BEATS = 1,          // steps for each sum
  parameter int PASSES = 1,         // passes over each vector, for PE results each
  parameter int SETS = 1,           // of WAYS vectors, in a row
  parameter int SPAN = 1,           // every SPAN-th beat is part-filled
  parameter int LAST_LANES = 1,     // the operands in such a beat
  parameter logic [8*11-1:0] REPLAY_STYLE = "distributed",  // or "block"
  // The arithmetic: see fl_mac.
  parameter int WAYS = 1,           // groups at once
  parameter int PE = 1,             // results of each group at once
  parameter int SIMD = 1,           // operands of each result at once
  parameter int X_BITS = 1,         // of an element of input 0
  parameter bit X_SIGNED = 0,       // those are two's complement
  parameter int W_BITS = 1,         // of an element of input 1
  parameter bit W_SIGNED = 0,       // those are two's complement
  parameter int SUM_BITS = 8,       // of a sum
  parameter bit SUM_SIGNED = 0,     // sums are two's complement
  parameter logic [8*7-1:0] PRODUCT = "integer",  // or "ternary"
  parameter bit DSP = 0,            // multiply in DSP blocks, else in LUTs
  parameter logic [71:0] DSP_PACKING = 0,  // how products share them: see fl_dsp_mac
  parameter int MAC_LATENCY = 2,    // cycles from operands to sums
  // The buffer: see fl_operand_buffer.
  parameter bit SUMS_FEATURES = 0,  // input 1 is transposed
  parameter int TOKENS = 1,         // of a group
  parameter int TOKEN_BEATS = 1,    // from one token to the next
  parameter int FEATURE_BEATS = 1,  // of a token in one group
  parameter int LAST_FEATURES = 1,  // in the last of those
  parameter int WORDS = 1,          // of each bank, for one matrix
  parameter int LOOPS = 1,          // the order of reading
  parameter logic [32*LOOPS-1:0] COUNTS = 1,
  parameter logic [32*LOOPS-1:0] STRIDES = 0,
  parameter W_STYLE = "distributed",  // see fl_ram
  parameter bit READS_LATE = 0,     // the address has a register, and the data has none
  parameter int FIFO_DEPTH = 6,     // beats that the output FIFO holds
  localparam int LANES = SUMS_FEATURES ? SIMD : PE, BANKS = SUMS_FEATURES ? PE : SIMD,
  localparam int X_WIDTH = WAYS * SIMD * X_BITS, W_WIDTH = WAYS * LANES * W_BITS,
  localparam int Y_WIDTH = WAYS * PE * SUM_BITS
) (
  input  wire  clk, rst,
  input  wire  [1:0] x_valid,
  output logic [1:0] x_ready,
  input  wire  [X_WIDTH+W_WIDTH-1:0] x_data,
  output logic y_valid,
  input  wire  y_ready,
  output logic [Y_WIDTH-1:0] y_data
);
  localparam int FETCH_LATENCY = 2;

  logic w_valid, w_ready, has_credit, takes_credit, valid, first, last;
  logic [X_WIDTH-1:0] operands;
  logic [BANKS*W_WIDTH-1:0] weights;
  logic [Y_WIDTH-1:0] sums;

  fl_operand_buffer #(.BITS(W_BITS), .WAYS(WAYS), .LANES(LANES), .BANKS(BANKS),
                      .SUMS_FEATURES(SUMS_FEATURES), .TOKENS(TOKENS), .TOKEN_BEATS(TOKEN_BEATS),
                      .FEATURE_BEATS(FEATURE_BEATS), .LAST_LANES(LAST_FEATURES), .WORDS(WORDS),
                      .LOOPS(LOOPS), .COUNTS(COUNTS), .STRIDES(STRIDES), .STYLE(W_STYLE),
                      .READS_LATE(READS_LATE))
    buffer (.clk, .rst, .x_valid(x_valid[1]), .x_ready(x_ready[1]),
            .x_data(x_data[X_WIDTH +: W_WIDTH]), .w_valid, .w_ready, .weights);

  fl_matrix_sequencer #(.WIDTH(X_WIDTH), .BEATS(BEATS), .PASSES(PASSES), .SETS(SETS), .SPAN(SPAN),
                        .SPARE_BITS((SIMD - LAST_LANES) * X_BITS), .REPLAY_STYLE(REPLAY_STYLE))
    sequencer (.clk, .rst, .x_valid(x_valid[0]), .x_ready(x_ready[0]), .x_data(x_data[X_WIDTH-1:0]),
               .w_valid, .w_ready, .has_credit, .takes_credit, .valid, .first, .last, .operands);

  fl_mac #(.WAYS(WAYS), .PE(PE), .SIMD(SIMD), .BEATS(BEATS), .X_BITS(X_BITS), .X_SIGNED(X_SIGNED),
           .W_BITS(W_BITS), .W_SIGNED(W_SIGNED), .SUM_BITS(SUM_BITS), .SUM_SIGNED(SUM_SIGNED),
           .PRODUCT(PRODUCT), .DSP(DSP), .DSP_PACKING(DSP_PACKING), .LATENCY(MAC_LATENCY))
    mac (.clk, .rst, .valid, .first, .last, .x(operands), .w(weights), .sums);

  fl_landing #(.WIDTH(Y_WIDTH), .CYCLES(FETCH_LATENCY + MAC_LATENCY), .PLACES(FIFO_DEPTH))
    output_fifo (.clk, .rst, .room(has_credit), .claim(takes_credit), .data(sums),
                 .y_valid, .y_ready, .y_data);
endmodule

`default_nettype wire
