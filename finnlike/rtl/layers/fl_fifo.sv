// First in, first out: DEPTH beats, one beat per cycle.
//   DEPTH 1          a register.   Latency 1. x_ready depends on y_ready.
//   "distributed"    logic.        Latency 1. No combinational path between the ports.
//   "block", "ultra" block memory. Latency 2. No combinational path; full rate needs DEPTH >= 3.
`default_nettype none

module fl_fifo #(
  parameter int WIDTH = 8,         // bits of a beat
  parameter int DEPTH = 2,         // beats
  parameter STYLE = "distributed", // see fl_ram
  parameter bit CREDITED = 0       // the writer knows that there is room, and ignores x_ready
) (
  input  wire  clk, rst,
  input  wire  x_valid,
  output logic x_ready,
  input  wire  [WIDTH-1:0] x_data,
  output logic y_valid,
  input  wire  y_ready,
  output logic [WIDTH-1:0] y_data
);
  // STYLE is as wide as its text. The cast to 11 characters makes the widths agree for a linter.
  localparam bit IN_LUTS = 88'(STYLE) == "distributed";
  wire push = x_valid && (CREDITED || x_ready);
  wire pop = y_valid && y_ready;

  if (DEPTH < 1) begin : gen_bad_depth
    DEPTH_must_be_at_least_1 bad_parameters ();
  end else if (DEPTH == 1) begin : gen_register
    assign x_ready = !y_valid || y_ready;
    always_ff @(posedge clk) begin
      if (rst) y_valid <= 1'b0;
      else if (x_ready) y_valid <= x_valid;
      if (push) y_data <= x_data;
    end
  end else begin : gen_queue
    localparam int ADDR = $clog2(DEPTH);
    localparam logic [ADDR-1:0] TOP = ADDR'(DEPTH - 1), BELOW_TOP = ADDR'(DEPTH - 2);
    // The count is kept less one. Its sign then says `empty` with no logic, and its other bits
    // are the tap at which a shift register holds the oldest beat.
    logic [ADDR:0] count_less_one;
    wire empty = count_less_one[ADDR];
    wire [ADDR-1:0] oldest = count_less_one[ADDR-1:0];
    // No smaller value has all of BELOW_TOP's ones, so its zeros need no comparing.
    wire one_place_left = !empty && (oldest & BELOW_TOP) == BELOW_TOP;

    // One adder counts both ways: this is -1 for a pop, else +1. It is one assignment for the
    // reason that fl_counter gives.
    wire [ADDR:0] change = {{ADDR{pop}}, 1'b1};
    always_ff @(posedge clk)
      if (rst || push != pop) begin
        count_less_one <= rst ? '1 : count_less_one + change;
        x_ready <= rst || pop || !one_place_left;
      end

    if (IN_LUTS) begin : gen_lut
      fl_queue #(.WIDTH(WIDTH), .DEPTH(DEPTH)) queue (
        .clk, .rst, .push, .pop, .oldest, .x(x_data), .y(y_data));
      assign y_valid = !empty;
    end else begin : gen_block
      // The memory's read register is the output, and the beat that waits in it is in the count.
      logic [ADDR-1:0] head, tail;
      wire unread_in_memory = y_valid ? oldest != '0 : !empty;
      wire output_is_free = !y_valid || y_ready;
      wire fetch = unread_in_memory && output_is_free;

      fl_counter #(.COUNT(DEPTH)) tail_counter (.clk, .rst, .step(push), .value(tail), .last());
      fl_counter #(.COUNT(DEPTH)) head_counter (.clk, .rst, .step(fetch), .value(head), .last());
      always_ff @(posedge clk)
        if (rst) y_valid <= 1'b0;
        else if (output_is_free) y_valid <= unread_in_memory;
      fl_ram #(.WIDTH(WIDTH), .DEPTH(DEPTH), .STYLE(STYLE)) memory (
        .clk, .write(push), .write_addr(tail), .write_data(x_data),
        .read(fetch), .read_addr(head), .read_data(y_data));
    end

`ifndef SYNTHESIS
    always @(posedge clk)
      if (!rst) begin
        if (push) assert (empty || oldest < TOP) else $fatal(1, "the FIFO overflowed");
        if (pop) assert (!empty) else $fatal(1, "the FIFO underflowed");
      end
`endif
  end
endmodule

`default_nettype wire
