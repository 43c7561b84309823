// Joins two streams lane by lane: the sum, MAXIMUM or MINIMUM of the terms A_FACTOR x a and
// B_FACTOR x b + BIAS, or with MULTIPLY, a x b.
// A sum loses its low SHIFT bits. Terms wrap at TERM_BITS, which is harmless to a sum as long as
// the result fits.
// Latency 2, one beat per cycle. Each x_ready depends on y_ready and on the other x_valid.
`default_nettype none

module fl_combine #(
  parameter int LANES = 1,     // elements in a beat of each stream
  parameter int A_BITS = 4,    // of an element of the first stream
  parameter bit A_SIGNED = 0,  // those are two's complement
  parameter int B_BITS = 4,    // of an element of the second
  parameter bit B_SIGNED = 0,  // those are two's complement
  parameter int Y_BITS = 5,    // of a result
  parameter bit MULTIPLY = 0,  // the product, in place of the sum
  parameter bit MAXIMUM = 0,   // the greater term, in place of the sum
  parameter bit MINIMUM = 0,   // the lesser
  parameter bit DSP = 0,       // multiply in DSP blocks
  parameter int SHIFT = 0,     // see above
  parameter int TERM_BITS = Y_BITS + SHIFT,      // of a term
  parameter bit TERM_SIGNED = 0,                 // terms compare as two's complement
  parameter logic [TERM_BITS-1:0] A_FACTOR = 1,  // modulo 2 ** TERM_BITS, so it may be negative
  parameter logic [TERM_BITS-1:0] B_FACTOR = 1,  // likewise
  parameter logic [TERM_BITS-1:0] BIAS = 0       // likewise
) (
  input  wire  clk, rst,
  input  wire  [1:0] x_valid,
  output logic [1:0] x_ready,
  input  wire  [LANES*(A_BITS+B_BITS)-1:0] x_data,
  output logic y_valid,
  input  wire  y_ready,
  output logic [LANES*Y_BITS-1:0] y_data
);
  if (MULTIPLY && (A_FACTOR != 1 || B_FACTOR != 1)) begin : gen_bad_factors
    the_factors_must_be_1_with_MULTIPLY bad_parameters ();
  end

  logic pair_ready, operands_valid, operands_ready;
  logic [LANES*(A_BITS+B_BITS)-1:0] operands;
  logic [LANES*Y_BITS-1:0] results;

  // The two beats are taken together or not at all.
  assign x_ready = {pair_ready && x_valid[0], pair_ready && x_valid[1]};
  fl_fifo #(.WIDTH(LANES * (A_BITS + B_BITS)), .DEPTH(1)) input_register (
    .clk, .rst, .x_valid(&x_valid), .x_ready(pair_ready), .x_data,
    .y_valid(operands_valid), .y_ready(operands_ready), .y_data(operands));

  for (genvar l = 0; l < LANES; l++) begin : gen_lane
    wire [A_BITS-1:0] a = operands[l*A_BITS +: A_BITS];
    wire [B_BITS-1:0] b = operands[LANES*A_BITS + l*B_BITS +: B_BITS];
    if (MULTIPLY) begin : gen_product
      fl_multiply #(.A_BITS(A_BITS), .A_SIGNED(A_SIGNED), .B_BITS(B_BITS), .B_SIGNED(B_SIGNED),
                    .Y_BITS(Y_BITS), .DSP(DSP))
        multiply (.a, .b, .y(results[l*Y_BITS +: Y_BITS]));
    end else begin : gen_terms
      logic [TERM_BITS-1:0] a_term, scaled_b;
      fl_multiply #(.A_BITS(TERM_BITS), .B_BITS(A_BITS), .B_SIGNED(A_SIGNED), .Y_BITS(TERM_BITS),
                    .DSP(DSP)) scale_a (.a(A_FACTOR), .b(a), .y(a_term));
      fl_multiply #(.A_BITS(TERM_BITS), .B_BITS(B_BITS), .B_SIGNED(B_SIGNED), .Y_BITS(TERM_BITS),
                    .DSP(DSP)) scale_b (.a(B_FACTOR), .b(b), .y(scaled_b));
      wire [TERM_BITS-1:0] b_term = scaled_b + BIAS;
      if (MAXIMUM || MINIMUM) begin : gen_select
        wire signed [TERM_BITS:0] left = {TERM_SIGNED && a_term[TERM_BITS-1], a_term};
        wire signed [TERM_BITS:0] right = {TERM_SIGNED && b_term[TERM_BITS-1], b_term};
        wire takes_b = MAXIMUM ? left < right : right < left;
        wire signed [TERM_BITS:0] chosen = takes_b ? right : left;
        assign results[l*Y_BITS +: Y_BITS] = Y_BITS'(chosen);
      end else begin : gen_sum
        wire [TERM_BITS-1:0] sum = a_term + b_term;
        assign results[l*Y_BITS +: Y_BITS] = sum[SHIFT +: Y_BITS];
      end
    end
  end

  fl_fifo #(.WIDTH(LANES * Y_BITS), .DEPTH(1)) output_register (
    .clk, .rst, .x_valid(operands_valid), .x_ready(operands_ready), .x_data(results),
    .y_valid, .y_ready, .y_data);
endmodule

`default_nettype wire
