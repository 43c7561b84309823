// The control of a pipeline that stalls. Stage s takes what stands before it while `loads[s]` is
// high, which is whenever it or a later stage is empty, or the last one is being read.
//
// Latency STAGES, one beat per cycle. x_ready depends on y_ready.
`default_nettype none

module fl_stages #(
  parameter int STAGES = 1  // registers in a row
) (
  input  wire  clk, rst,
  input  wire  x_valid,
  output logic x_ready,
  output logic y_valid,
  input  wire  y_ready,
  output logic [STAGES-1:0] loads
);
  if (STAGES < 1) begin : gen_bad_stages
    STAGES_must_be_at_least_1 bad_parameters ();
  end

  logic [STAGES-1:0] full;
  wire [STAGES-1:0] offered = STAGES'({full, x_valid});

  for (genvar s = 0; s < STAGES; s++) begin : gen_stage
    assign loads[s] = y_ready || !(&full[STAGES-1:s]);
  end
  always_ff @(posedge clk) full <= rst ? '0 : (loads & offered) | (~loads & full);
  assign x_ready = loads[0];
  assign y_valid = full[STAGES-1];
endmodule

`default_nettype wire
