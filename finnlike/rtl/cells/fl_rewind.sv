// Goes ROUNDS times over a block of WORDS consecutive addresses of a ring, and then on to the next
// block. Every PERIOD-th round ends its block, even if that has had fewer.
// One address per cycle. All outputs come from registers alone.
`default_nettype none

module fl_rewind #(
  parameter int DEPTH = 4,        // addresses in the ring
  parameter int WORDS = 2,        // of a block
  parameter int ROUNDS = 2,       // over each block
  parameter int PERIOD = ROUNDS,  // see above
  localparam int ADDR = DEPTH > 1 ? $clog2(DEPTH) : 1,
  localparam int ROUND_BITS = ROUNDS > 1 ? $clog2(ROUNDS) : 1
) (
  input  wire  clk, rst, step,
  output logic [ADDR-1:0] addr,
  output logic [ROUND_BITS-1:0] round,
  output logic last_word, last_round
);
  localparam bit ENDS_EARLY = PERIOD % ROUNDS != 0;
  localparam logic [ADDR-1:0] TOP = ADDR'(DEPTH - 1);

  if (WORDS > DEPTH) begin : gen_bad_words
    WORDS_must_not_exceed_DEPTH bad_parameters ();
  end

  logic [ADDR-1:0] start;  // of the block
  logic all_rounds_done, period_done;
  wire round_ends = step && last_word;
  wire ends_early = ENDS_EARLY && period_done;
  assign last_round = all_rounds_done || ends_early;

  fl_counter #(.COUNT(WORDS)) words (.clk, .rst, .step, .value(), .last(last_word));
  fl_counter #(.COUNT(ROUNDS)) rounds (
    .clk, .rst(rst || (round_ends && ends_early)), .step(round_ends), .value(round),
    .last(all_rounds_done));
  fl_counter #(.COUNT(ENDS_EARLY ? PERIOD : 1)) period (
    .clk, .rst, .step(round_ends), .value(), .last(period_done));

  // No smaller address has all of TOP's ones, so its zeros need no comparing.
  wire [ADDR-1:0] next = (addr & TOP) == TOP ? '0 : addr + 1'b1;
  always_ff @(posedge clk)
    if (rst) begin
      {addr, start} <= '0;
    end else if (step) begin
      addr <= last_word && !last_round ? start : next;
      if (last_word && last_round) start <= next;
    end
endmodule

`default_nettype wire
