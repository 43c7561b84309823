// Counts 0 .. COUNT-1 and wraps, by one in each cycle with `step`.
// Both outputs are registers.
`default_nettype none

module fl_counter #(
  parameter int COUNT = 2,  // the number of values
  localparam int BITS = COUNT > 1 ? $clog2(COUNT) : 1
) (
  input  wire  clk, rst, step,
  output logic [BITS-1:0] value,
  output logic last  // `value` is COUNT-1
);
  if (COUNT < 1) begin : gen_bad_count
    COUNT_must_be_at_least_1 bad_parameters ();
  end else if (COUNT == 1) begin : gen_constant
    assign value = '0;
    assign last = 1'b1;
  end else begin : gen_count
    localparam logic [BITS-1:0] TOP = BITS'(COUNT - 1), BELOW_TOP = BITS'(COUNT - 2);
    localparam bit WRAPS_BY_ITSELF = TOP == '1;
    // The reset shares one assignment with the count. Verilator then updates the register in
    // place, where two assignments would make it copy the register in every cycle. It would
    // also compute a named wire for the condition in every cycle.
    always_ff @(posedge clk)
      if (rst || step) value <= (rst || (last && !WRAPS_BY_ITSELF)) ? '0 : value + 1'b1;

    if (COUNT == 2) begin : gen_toggle
      assign last = value;
    end else begin : gen_look_ahead
      // No smaller value has all of BELOW_TOP's ones, so its zeros need no comparing.
      always_ff @(posedge clk)
        if (rst || step) last <= !(rst || last) && (value & BELOW_TOP) == BELOW_TOP;
    end
  end
endmodule

`default_nettype wire
