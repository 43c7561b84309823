// An fl_landing for words that each hold results of PIXELS pixels. It sends the pixels in turn:
// the first as its WORDS arrive, and then each other from the same words. A credit returns when the
// last pixel of a batch has been read from its word. A frame's last batch may be short.
//
// One beat per cycle, and latency 2 from `data`. No combinational path between the ports.
`default_nettype none

module fl_pixel_landing #(
  parameter int WIDTH = 8,         // bits of a beat, which is one pixel's part of a word
  parameter int PIXELS = 2,        // in a batch
  parameter int FRAME_PIXELS = 2,  // in a frame
  parameter int WORDS = 2,         // of a batch
  parameter int CYCLES = 1,        // from `claim` to `data`
  parameter int PLACES = 4,        // the words that it holds, and so the number of credits
  parameter STYLE = "distributed"  // see fl_ram
) (
  input  wire  clk, rst,
  output logic room,
  input  wire  claim,
  input  wire  [PIXELS*WIDTH-1:0] data,
  output logic y_valid,
  input  wire  y_ready,
  output logic [WIDTH-1:0] y_data
);
  localparam int ADDR = PLACES > 1 ? $clog2(PLACES) : 1, COUNT_BITS = $clog2(PLACES + 1);
  localparam int PIXEL_BITS = $clog2(PIXELS);
  logic [ADDR-1:0] write_addr, read_addr;
  logic [PIXEL_BITS-1:0] pixel, pixel_1;
  logic [PIXELS*WIDTH-1:0] word_1;
  logic arrives, last_pixel;

  // Both counts are kept less one, so that a sign bit says that there are none.
  logic [COUNT_BITS:0] credits_less_one, unread_less_one;
  assign room = !credits_less_one[COUNT_BITS];
  wire first_pixel = pixel == '0;
  wire word_is_in = !first_pixel || !unread_less_one[COUNT_BITS];
  wire output_is_free = !y_valid || y_ready;
  wire fetch = word_is_in && output_is_free;
  wire opens_word = fetch && first_pixel, frees_word = fetch && last_pixel;

  always_ff @(posedge clk) begin
    if (rst) credits_less_one <= (COUNT_BITS + 1)'(PLACES - 1);
    else if (claim != frees_word)
      credits_less_one <= credits_less_one + {{COUNT_BITS{claim}}, 1'b1};
    if (rst) unread_less_one <= '1;
    else if (arrives != opens_word)
      unread_less_one <= unread_less_one + {{COUNT_BITS{!arrives}}, 1'b1};
    if (rst) y_valid <= 1'b0;
    else if (output_is_free) y_valid <= word_is_in;
    if (fetch) pixel_1 <= pixel;
  end

  fl_delay #(.CYCLES(CYCLES)) flight (.clk, .rst, .d(claim), .q(arrives));
  fl_counter #(.COUNT(PLACES)) writer (.clk, .rst, .step(arrives), .value(write_addr), .last());
  fl_rewind #(.DEPTH(PLACES), .WORDS(WORDS), .ROUNDS(PIXELS), .PERIOD(FRAME_PIXELS)) reader (
    .clk, .rst, .step(fetch), .addr(read_addr), .round(pixel), .last_word(),
    .last_round(last_pixel));
  fl_ram #(.WIDTH(PIXELS * WIDTH), .DEPTH(PLACES), .STYLE(STYLE)) memory (
    .clk, .write(arrives), .write_addr, .write_data(data),
    .read(fetch), .read_addr, .read_data(word_1));
  fl_choose #(.WIDTH(WIDTH), .WAYS(PIXELS)) part (.x(word_1), .way(pixel_1), .y(y_data));

`ifndef SYNTHESIS
  always @(posedge clk)
    if (!rst && claim) assert (room) else $fatal(1, "a word was claimed with no room");
`endif
endmodule

`default_nettype wire
