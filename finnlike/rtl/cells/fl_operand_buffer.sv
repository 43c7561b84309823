// The weight source of fl_matrix_product: a ping-pong buffer for a matrix that arrives as a stream.
//
// A beat holds LANES features of one token, for each of WAYS groups. Token t goes to bank
// t % BANKS, so one address of all the banks is a tile of BANKS tokens by LANES features. Wiring
// alone then decides which of the two is summed over, and a transposition costs nothing. One half
// is read in the order of a loop nest, while the next matrix is stored in the other.
//
// Spare lanes are cleared, and a token is written to the later banks too, since the last tile may
// be short. So a tile never holds a value outside the matrix's range, other than 0.
//
// One beat and one tile per cycle. `weights` follows 2 cycles after a transfer.
// No combinational path between the ports.
`default_nettype none

module fl_operand_buffer #(
  parameter int BITS = 1,            // of an element
  parameter int WAYS = 1,            // groups in a beat
  parameter int LANES = 1,           // features of each
  parameter int BANKS = 1,           // tokens in a tile
  parameter bit SUMS_FEATURES = 0,   // the features are a tile's SIMD lanes, else the tokens are
  parameter int TOKENS = 2,          // of a group
  parameter int TOKEN_BEATS = 1,     // from one token to the next
  parameter int FEATURE_BEATS = 1,   // of a token in one group
  parameter int LAST_LANES = LANES,  // the features in the last of those
  parameter int WORDS = 2,           // of each bank, for one matrix
  parameter int LOOPS = 1,           // the order of reading: see fl_walk
  parameter logic [32*LOOPS-1:0] COUNTS = 2,
  parameter logic [32*LOOPS-1:0] STRIDES = 1,
  parameter STYLE = "distributed",   // see fl_ram
  parameter bit READS_LATE = 0,      // the address has a register, and the data has none
  localparam int WIDTH = WAYS * LANES * BITS
) (
  input  wire  clk, rst,
  input  wire  x_valid,
  output logic x_ready,
  input  wire  [WIDTH-1:0] x_data,
  output logic w_valid,
  input  wire  w_ready,
  output logic [BANKS*WIDTH-1:0] weights  // from the lowest bits up: [way][PE][SIMD]
);
  localparam int WORD_BITS = WORDS > 1 ? $clog2(WORDS) : 1, ADDR = $clog2(2 * WORDS);
  localparam int BANK_BITS = BANKS > 1 ? $clog2(BANKS) : 1;
  localparam logic [WIDTH-1:0] FILLED = {WIDTH{1'b1}} >> (LANES - LAST_LANES) * BITS;

  if (LAST_LANES < LANES && WAYS > 1) begin : gen_bad_lanes
    LANES_must_divide_the_features_when_a_beat_holds_several_groups bad_parameters ();
  end
  // A half is free from the cycle after its last transfer, when its first word may be written.
  if (READS_LATE && WORDS == 1) begin : gen_bad_words
    a_late_read_of_the_only_word_would_meet_its_next_write bad_parameters ();
  end

  logic [WORD_BITS-1:0] write_word, read_word;
  logic [BANK_BITS-1:0] bank;
  logic [ADDR-1:0] read_addr;
  logic [1:0] full_halves;
  logic write_half, read_half, ends_token, last_bank, last_tokens, last_features, last_tile;

  wire push = x_valid && x_ready;
  wire fetch = w_valid && w_ready;
  wire fills_banks = push && ends_token && last_bank;
  wire fills_half = fills_banks && last_tokens;
  wire empties_half = fetch && last_tile;
  assign {x_ready, w_valid} = {!full_halves[1], full_halves[0]};

  // The count has a bit for each half, so that both outputs are registers.
  always_ff @(posedge clk)
    if (rst) begin
      {full_halves, write_half, read_half} <= '0;
    end else begin
      if (fills_half != empties_half)
        full_halves <= fills_half ? {full_halves[0], 1'b1} : {1'b0, full_halves[1]};
      if (fills_half) write_half <= !write_half;
      if (empties_half) read_half <= !read_half;
    end

  fl_rewind #(.DEPTH(WORDS), .WORDS(TOKEN_BEATS), .ROUNDS(BANKS), .PERIOD(TOKENS)) writer (
    .clk, .rst, .step(push), .addr(write_word), .round(bank), .last_word(ends_token),
    .last_round(last_bank));
  fl_counter #(.COUNT(WORDS / TOKEN_BEATS)) tokens (
    .clk, .rst, .step(fills_banks), .value(), .last(last_tokens));
  fl_counter #(.COUNT(LAST_LANES < LANES ? FEATURE_BEATS : 1)) features (
    .clk, .rst, .step(push), .value(), .last(last_features));
  fl_walk #(.BITS(WORD_BITS), .LOOPS(LOOPS), .COUNTS(COUNTS), .STRIDES(STRIDES)) reader (
    .clk, .rst, .step(fetch), .addr(read_word), .last(last_tile));

  // The halves are interleaved, so that a matrix of any size needs no adder for its address.
  wire [ADDR-1:0] write_addr = ADDR'({write_word, write_half});
  wire [WIDTH-1:0] write_data = last_features ? x_data & FILLED : x_data;
  fl_delay #(.WIDTH(ADDR), .CYCLES(READS_LATE ? 1 : 0)) address_register (
    .clk, .rst(1'b0), .d(ADDR'({read_word, read_half})), .q(read_addr));

  for (genvar b = 0; b < BANKS; b++) begin : gen_bank
    wire [WIDTH-1:0] read_data, word;
    wire is_this_or_earlier = {1'b0, bank} < (BANK_BITS + 1)'(b + 1);
    // Only the banks that a short tile leaves over need the copies.
    wire is_target = TOKENS % BANKS > 0 && b >= TOKENS % BANKS ? is_this_or_earlier
                                                               : bank == BANK_BITS'(b);
    fl_ram #(.WIDTH(WIDTH), .DEPTH(2 * WORDS), .STYLE(STYLE)) memory (
      .clk, .write(push && is_target), .write_addr, .write_data,
      .read(1'b1), .read_addr, .read_data);
    fl_delay #(.WIDTH(WIDTH), .CYCLES(READS_LATE ? 0 : 1)) data_register (
      .clk, .rst(1'b0), .d(read_data), .q(word));

    for (genvar g = 0; g < WAYS; g++) begin : gen_way
      if (SUMS_FEATURES) begin : gen_row
        assign weights[(g*BANKS + b)*LANES*BITS +: LANES*BITS] = word[g*LANES*BITS +: LANES*BITS];
      end else begin : gen_column
        for (genvar l = 0; l < LANES; l++) begin : gen_lane
          assign weights[((g*LANES + l)*BANKS + b)*BITS +: BITS] = word[(g*LANES + l)*BITS +: BITS];
        end
      end
    end
  end
endmodule

`default_nettype wire
