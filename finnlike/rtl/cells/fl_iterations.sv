// The registers of a recurrence that takes STEPS cycles, and may start again every SPACING cycles.
//
// The owner supplies the logic of one step for each stage: `next[s]` as a function of `state[s]`.
// A stage keeps a value for SPACING cycles and then hands it on. So with SPACING above STEPS there
// is one stage, which is a serial machine, and with SPACING 1 there is a pipeline.
//
// `first` is taken with `start`. `result` holds only in the cycle of `done`, STEPS + 1 later.
// No reset is needed: a stray start stays ahead of every real one. No combinational path.
`default_nettype none

module fl_iterations #(
  parameter int WIDTH = 8,    // bits of the state
  parameter int STEPS = 4,    // of the recurrence
  parameter int SPACING = 2,  // the least cycles from one start to the next
  localparam int STAGES = STEPS / SPACING + 1
) (
  input  wire  clk, start,
  input  wire  [WIDTH-1:0] first,
  output logic [STAGES*WIDTH-1:0] state,
  input  wire  [STAGES*WIDTH-1:0] next,
  output logic done,
  output logic [WIDTH-1:0] result
);
  logic [STEPS:0] started;  // bit n: a start was n + 1 cycles ago
  wire [STEPS:0] loads = (STEPS + 1)'({started, start});
  wire [STAGES*WIDTH-1:0] offered = (STAGES * WIDTH)'({next, first});
  always_ff @(posedge clk) started <= loads;

  for (genvar s = 0; s < STAGES; s++) begin : gen_stage
    always_ff @(posedge clk)
      state[s*WIDTH +: WIDTH] <=
          SPACING == 1 || loads[s*SPACING] ? offered[s*WIDTH +: WIDTH] : next[s*WIDTH +: WIDTH];
  end
  assign done = started[STEPS];
  assign result = state[(STAGES-1)*WIDTH +: WIDTH];
endmodule

`default_nettype wire
