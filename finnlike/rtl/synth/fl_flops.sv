// fl_delay with no reset, in flip-flops. Synthesis would otherwise spend a LUT on each bit, as a
// shift register. Only with CYCLES 0 is there a combinational path.
`default_nettype none

module fl_flops #(
  parameter int WIDTH = 1,  // bits of the value
  parameter int CYCLES = 1  // the latency; 0 is a wire
) (
  input  wire  clk,
  input  wire  [WIDTH-1:0] d,
  output logic [WIDTH-1:0] q
);
  if (CYCLES == 0) begin : gen_wire
    assign q = d;
  end else begin : gen_flops
    // Vivado reads the first attribute, and Yosys the second.
    (* shreg_extract = "no" *) logic [CYCLES*WIDTH-1:0] line;
    (* keep *) always_ff @(posedge clk) line <= (CYCLES * WIDTH)'({line, d});
    assign q = line[(CYCLES-1)*WIDTH +: WIDTH];
  end
endmodule

`default_nettype wire
