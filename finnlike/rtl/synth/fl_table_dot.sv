// A dot product with constant weights, one digit of all the operands in each cycle.
//
// A table of 32 entries holds every sum of a few weights, less the least of them. It is addressed
// by one bit of each of their operands, and above those by the fold, which says whose weights they
// are. A tree adds up the tables of all the digit's bit planes. The accumulator starts from a
// constant that makes up for all offsets, and moves down by a digit in each cycle.
//
// `starts` and `start_fold` follow the lowest digit by LEVELS + 2 cycles, and `sum` follows the top
// one by LEVELS + 3. No combinational path between the ports.
`default_nettype none

module fl_table_dot #(
  parameter int OPERANDS = 1,    // of a sum
  parameter int DIGIT_BITS = 1,  // bit planes in a cycle
  parameter int DIGITS = 1,      // of an operand
  parameter int FOLDS = 1,       // sets of weights
  parameter int SUM_BITS = 8,    // of the sum, which wraps
  parameter int TABLE_MAX = 1,   // the greatest entry of a table
  parameter int LEVELS = 0,      // of adders in the tree, but for its last
  parameter TABLES = 0,          // [table][column][entry], with an even number of columns
  parameter logic [FOLDS*SUM_BITS-1:0] STARTS = 0,  // for each fold
  localparam int FOLD_BITS = FOLDS > 1 ? $clog2(FOLDS) : 1
) (
  input  wire  clk,
  input  wire  [DIGIT_BITS*OPERANDS-1:0] planes,  // [bit of the digit][operand]
  input  wire  [FOLD_BITS-1:0] table_fold,
  input  wire  starts,
  input  wire  [FOLD_BITS-1:0] start_fold,
  output logic [SUM_BITS-1:0] sum
);
  localparam int INPUTS = 5 - $clog2(FOLDS), COUNT = (OPERANDS + INPUTS - 1) / INPUTS;  // of tables
  localparam int PAIRS = ($clog2(TABLE_MAX + 1) + 1) / 2;  // of columns, which share a LUT
  localparam int LOW_BITS = (DIGITS - 1) * DIGIT_BITS;

  wire [DIGIT_BITS*COUNT*2*PAIRS-1:0] next_entries;
  logic [DIGIT_BITS*COUNT*2*PAIRS-1:0] entries;
  always_ff @(posedge clk) entries <= next_entries;

  for (genvar t = 0; t < COUNT; t++) begin : gen_table
    localparam logic [64*PAIRS-1:0] TABLE = TABLES[t*64*PAIRS +: 64*PAIRS];
    localparam int USED = OPERANDS - t * INPUTS < INPUTS ? OPERANDS - t * INPUTS : INPUTS;
    for (genvar b = 0; b < DIGIT_BITS; b++) begin : gen_plane
      wire [4:0] address = 5'({table_fold, INPUTS'(planes[b*OPERANDS + t*INPUTS +: USED])});
      for (genvar c = 0; c < PAIRS; c++) begin : gen_pair
        localparam int AT = ((b * COUNT + t) * PAIRS + c) * 2;
        if (TABLE[64*c +: 64] == '0) begin : gen_zeros
          assign next_entries[AT +: 2] = '0;
        end else begin : gen_lut
          fl_lut #(.LOW(TABLE[64*c +: 32]), .HIGH(TABLE[64*c+32 +: 32])) lut (
            .x(address), .y(next_entries[AT +: 2]));
        end
      end
    end
  end

  logic [SUM_BITS-1:0] total, start, high;
  fl_adder_tree #(.LANES(COUNT), .PLANES(DIGIT_BITS), .LEAF_BITS(2 * PAIRS),
                  .TERM_MAX(128'(TABLE_MAX)), .LEVELS(LEVELS), .SUM_BITS(SUM_BITS))
    tree (.clk, .valid(1'b1), .first(1'b1), .leaves(entries), .operand_sum(SUM_BITS'(0)),
          .sum(total));
  fl_choose #(.WIDTH(SUM_BITS), .WAYS(FOLDS)) choice (.x(STARTS), .way(start_fold), .y(start));
  always_ff @(posedge clk) high <= total + (starts || DIGITS == 1 ? start : high >> DIGIT_BITS);

  if (DIGITS == 1) begin : gen_whole
    assign sum = high;
  end else begin : gen_digits
    logic [LOW_BITS-1:0] low;  // the digits that have left the accumulator
    always_ff @(posedge clk) low <= LOW_BITS'({high, low} >> DIGIT_BITS);
    assign sum = SUM_BITS'({high, low});
  end
endmodule

`default_nettype wire
