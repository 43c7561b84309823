// A skid buffer: an output register, and a spare one for the beat that arrives as it stalls.
// It keeps the times of an fl_fifo of two beats, and all its outputs come straight from registers.
//
// Latency 1, one beat per cycle. No combinational path between the ports.
`default_nettype none

module fl_skid #(
  parameter int WIDTH = 8  // bits of a beat
) (
  input  wire  clk, rst,
  input  wire  x_valid,
  output logic x_ready,
  input  wire  [WIDTH-1:0] x_data,
  output logic y_valid,
  input  wire  y_ready,
  output logic [WIDTH-1:0] y_data
);
  logic [WIDTH-1:0] spare;  // holds a beat while x_ready is low
  wire output_is_free = !y_valid || y_ready;
  wire has_next = x_valid || !x_ready;

  always_ff @(posedge clk) begin
    x_ready <= rst || output_is_free || !has_next;
    y_valid <= !rst && (has_next || !output_is_free);
    if (x_ready) spare <= x_data;
    if (output_is_free) y_data <= x_ready ? x_data : spare;
  end
endmodule

`default_nettype wire
