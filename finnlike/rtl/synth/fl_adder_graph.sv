// A constant matrix times a vector, as the graph of adders that layers/parts/adder_graph.py plans.
//
// The graph's values are numbered. Value 0 is zero, and the next INPUTS are the operands, made
// unsigned. Each further value is a node: the sum of three terms, each an earlier value shifted
// left and perhaps inverted. The last OUTPUTS nodes are the results. They are signed, and have a
// constant offset in place of their first term. Every value has only the bits that it needs.
//
// Every path from x to a result passes the same number of nodes. A node's height is the number that
// follow it. The nodes at every IN_SERIES-th height are registers, the results among them. With
// HEIGHTS left 0, all nodes are registers, and load with the last stage.
//
// Each table has its first entry in the lowest bits. A term is {invert:1, shift:6, value:17}.
// The terms are three tables, since as one they could pass the million bits that Vivado allows.
//
// Latency LATENCY, one vector per cycle. No combinational path between the ports.
`default_nettype none

module fl_adder_graph #(
  parameter int INPUTS = 1,    // operands
  parameter int OUTPUTS = 1,   // results
  parameter int NODES = 1,     // adders, those of the results included
  parameter int X_BITS = 1,    // of an operand
  parameter bit X_SIGNED = 0,  // operands are two's complement
  parameter int SUM_BITS = 8,  // of a result; no value is wider
  parameter int LATENCY = 1,   // stages of registers
  parameter int IN_SERIES = 1, // levels of nodes in a stage; the first may have fewer
  parameter logic [8*NODES-1:0] HEIGHTS = '0,                    // a byte for each node
  parameter logic [8*(1+INPUTS+NODES)-1:0] WIDTHS = 24'h080100,  // a byte for each value: its bits
  parameter logic [24*NODES-1:0] A_TERMS = 24'd0,                // each node's first term
  parameter logic [24*NODES-1:0] B_TERMS = 24'd0,                // its second
  parameter logic [24*NODES-1:0] C_TERMS = 24'd1,                // its third
  parameter logic [OUTPUTS*SUM_BITS-1:0] OFFSETS = '0            // each result's constant
) (
  input  wire  clk,
  input  wire  [LATENCY-1:0] loads,  // the enable of each stage
  input  wire  [INPUTS*X_BITS-1:0] x,
  output logic [OUTPUTS*SUM_BITS-1:0] sums
);
  localparam int FIRST_NODE = 1 + INPUTS, VALUES = FIRST_NODE + NODES;
  localparam int FIRST_RESULT = VALUES - OUTPUTS;
  localparam logic [127:0] ONES = {128{1'b1}};

  if (NODES < OUTPUTS || VALUES > 2 ** 17) begin : gen_bad_nodes
    NODES_must_cover_OUTPUTS_and_be_numbered_in_17_bits bad_parameters ();
  end

  for (genvar v = 0; v < VALUES; v++) begin : gen_value
    localparam int BITS = 32'(WIDTHS[8*v +: 8]);
    wire [SUM_BITS-1:0] value;
    if (v == 0) begin : gen_zero
      assign value = '0;
    end else if (v < FIRST_NODE) begin : gen_operand
      // Inverting the sign bit adds half the range, which makes an operand unsigned.
      localparam logic [BITS-1:0] SIGN = BITS'(X_SIGNED) << (BITS - 1);
      wire [BITS-1:0] unsigned_operand = x[(v-1)*X_BITS +: BITS] ^ SIGN;
      assign value = SUM_BITS'(unsigned_operand);
    end else begin : gen_node
      localparam int ENTRY = 24 * (v - FIRST_NODE), HEIGHT = 32'(HEIGHTS[8*(v-FIRST_NODE) +: 8]);
      localparam logic [23:0] A = A_TERMS[ENTRY +: 24];
      localparam logic [23:0] B = B_TERMS[ENTRY +: 24];
      localparam logic [23:0] C = C_TERMS[ENTRY +: 24];
      localparam bit A_INVERTED = A[23], B_INVERTED = B[23], C_INVERTED = C[23];
      localparam logic [5:0] A_SHIFT = A[22:17], B_SHIFT = B[22:17], C_SHIFT = C[22:17];
      localparam int A_VALUE = 32'(A[16:0]), B_VALUE = 32'(B[16:0]), C_VALUE = 32'(C[16:0]);
      // The columns that each term reaches: the bits of its value, shifted.
      localparam logic [BITS-1:0] A_USED = BITS'(~(ONES << WIDTHS[8*A_VALUE +: 8]) << A_SHIFT);
      localparam logic [BITS-1:0] B_USED = BITS'(~(ONES << WIDTHS[8*B_VALUE +: 8]) << B_SHIFT);
      localparam logic [BITS-1:0] C_USED = BITS'(~(ONES << WIDTHS[8*C_VALUE +: 8]) << C_SHIFT);
      localparam bit IS_RESULT = v >= FIRST_RESULT;
      localparam int RESULT = IS_RESULT ? v - FIRST_RESULT : 0;
      localparam logic [BITS-1:0] OFFSET = IS_RESULT ? OFFSETS[RESULT*SUM_BITS +: BITS] : BITS'(0);
      wire [BITS-1:0] a = BITS'(gen_value[A_VALUE].value << A_SHIFT) & A_USED;
      wire [BITS-1:0] b = BITS'(gen_value[B_VALUE].value << B_SHIFT) & B_USED;
      wire [BITS-1:0] c = BITS'(gen_value[C_VALUE].value << C_SHIFT) & C_USED;
      logic [BITS-1:0] next_sum, sum;

      // A result keeps a_gate low, which folds its offset into the adder's truth tables.
      fl_adder #(.BITS(BITS), .A_USED(A_USED | OFFSET), .B_USED(B_USED), .C_USED(C_USED),
                 .A_INVERT({BITS{A_INVERTED}}), .B_INVERT({BITS{B_INVERTED}}),
                 .C_INVERT({BITS{C_INVERTED}}), .A_DEFAULT(OFFSET)) adder (
        .a, .a_gate(!IS_RESULT), .b, .b_gate(1'b1), .c, .y(next_sum));
      if (HEIGHT % IN_SERIES == 0) begin : gen_register
        always_ff @(posedge clk) if (loads[LATENCY - 1 - HEIGHT / IN_SERIES]) sum <= next_sum;
      end else begin : gen_wire
        assign sum = next_sum;
      end
      assign value = SUM_BITS'($signed({IS_RESULT && sum[BITS-1], sum}));
    end
    if (v >= FIRST_RESULT) begin : gen_result
      assign sums[(v-FIRST_RESULT)*SUM_BITS +: SUM_BITS] = value;
    end
  end
endmodule

`default_nettype wire
