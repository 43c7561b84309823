// An address generator that follows an fl_loops with the same COUNTS and `step`. Its position is
//   START + the sum of (loop index x stride) + ADVANCE x the passes of the whole nest so far.
// Each step adds a constant that depends on how many loops end, so it needs no multiplier.
// One step per cycle. The outputs are registers.
`default_nettype none

module fl_cursor #(
  parameter int LOOPS = 1,                     // the depth of the nest
  parameter logic [32*LOOPS-1:0] COUNTS = 2,   // 32 bits a loop, the innermost lowest
  parameter logic [32*LOOPS-1:0] STRIDES = 1,  // likewise, and signed
  parameter int START = 0,                     // the position after a reset
  parameter int ADVANCE = 0,                   // from one pass of the nest to the next
  parameter int BITS = 8,                      // of `value`
  parameter int RING = 0,                      // if not 0, positions wrap at RING x BANKS
  parameter int BANKS = 1,                     // the position is value x BANKS + bank
  localparam int BANK_BITS = BANKS > 1 ? $clog2(BANKS) : 1
) (
  input  wire  clk, rst, step,
  input  wire  [LOOPS-1:0] ends,
  output logic [BITS-1:0] value,
  output logic [BANK_BITS-1:0] bank
);
  localparam int RING_WORDS = RING > 0 ? RING * BANKS : 1;
  localparam int FIRST = RING > 0 ? (START % RING_WORDS + RING_WORDS) % RING_WORDS : START;
  // A ring of 2^BITS rows wraps by dropping the carry.
  localparam bit SUBTRACTS_TO_WRAP = RING > 0 && RING != 2 ** BITS;

  logic [BITS-1:0] row_move;
  logic [BITS:0] row_move_less_ring;
  logic [BANK_BITS-1:0] bank_move;
  fl_jump #(.LOOPS(LOOPS), .COUNTS(COUNTS), .STRIDES(STRIDES), .ADVANCE(ADVANCE), .RING(RING),
            .BANKS(BANKS), .BITS(BITS))
    jump (.ends, .rows(row_move), .banks(bank_move));
  fl_jump #(.LOOPS(LOOPS), .COUNTS(COUNTS), .STRIDES(STRIDES), .ADVANCE(ADVANCE), .RING(RING),
            .BANKS(BANKS), .BIAS(-RING), .BITS(BITS + 1))
    wrapping_jump (.ends, .rows(row_move_less_ring), .banks());

  wire [BANK_BITS:0] bank_sum = {1'b0, bank} + {1'b0, bank_move};
  wire carry = BANKS > 1 && bank_sum >= (BANK_BITS + 1)'(BANKS);

  // Two adders side by side give the row with and without a wrap, and the sign of one chooses.
  // It is a function, so that a simulator computes it only in the cycles that step.
  function automatic logic [BITS-1:0] moved(input logic [BITS-1:0] row);
    logic [BITS:0] wrapped;
    wrapped = {1'b0, row} + row_move_less_ring + (BITS + 1)'(carry);
    moved = SUBTRACTS_TO_WRAP && !wrapped[BITS] ? wrapped[BITS-1:0] : row + row_move + BITS'(carry);
  endfunction

  // One assignment to each register, for the reason that fl_counter gives.
  always_ff @(posedge clk)
    if (rst || step) begin
      value <= rst ? BITS'(FIRST / BANKS) : moved(value);
      bank <= rst || BANKS == 1 ? BANK_BITS'(FIRST % BANKS)
          : bank_sum[BANK_BITS-1:0] - (carry ? BANK_BITS'(BANKS) : '0);
    end
endmodule

`default_nettype wire
