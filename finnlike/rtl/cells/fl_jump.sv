// How far an address moves at the next step of an fl_loops with the same COUNTS. That is one of a
// few constants, by how many loops end. Combinational.
`default_nettype none

module fl_jump #(
  parameter int LOOPS = 1,                     // the depth of the nest
  parameter logic [32*LOOPS-1:0] COUNTS = 2,   // 32 bits a loop, the innermost lowest
  parameter logic [32*LOOPS-1:0] STRIDES = 1,  // likewise, and signed
  parameter int ADVANCE = 0,                   // from one pass of the nest to the next
  parameter int RING = 0,                      // if not 0, the move is forward, within RING x BANKS
  parameter int BANKS = 1,                     // the move is (rows - BIAS) x BANKS + banks
  parameter int BIAS = 0,
  parameter int BITS = 8,                      // of `rows`
  localparam int BANK_BITS = BANKS > 1 ? $clog2(BANKS) : 1
) (
  input  wire  [LOOPS-1:0] ends,
  output logic [BITS-1:0] rows,
  output logic [BANK_BITS-1:0] banks
);
  localparam int RING_WORDS = RING > 0 ? RING * BANKS : 1;

  // The move when the innermost `ended` loops start again: one stride of the next loop, less the
  // way that they came.
  function automatic integer jump(input integer ended);
    integer i, move;
    move = ADVANCE;
    for (i = 0; i < LOOPS; i++) if (i == ended) move = STRIDES[32*i +: 32];
    for (i = 0; i < ended; i++) move = move - (COUNTS[32*i +: 32] - 1) * STRIDES[32*i +: 32];
    jump = RING > 0 ? (move % RING_WORDS + RING_WORDS) % RING_WORDS : move;
  endfunction

  // A priority multiplexer.
  for (genvar i = 0; i <= LOOPS; i++) begin : gen_move
    localparam int JUMP = jump(i), ROWS = JUMP / BANKS + BIAS;
    localparam logic [BITS+BANK_BITS-1:0] MOVE = {BITS'(ROWS), BANK_BITS'(JUMP % BANKS)};
    logic [BITS+BANK_BITS-1:0] move;
    if (i == 0) begin : gen_innermost
      assign move = MOVE;
    end else begin : gen_outer
      assign move = ends[i-1] ? MOVE : gen_move[i-1].move;
    end
  end
  assign {rows, banks} = gen_move[LOOPS].move;
endmodule

`default_nettype wire
