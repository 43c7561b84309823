// A nest of counted loops, which makes one iteration in each cycle with `step`.
// `ends` is a register.
`default_nettype none

module fl_loops #(
  parameter int LOOPS = 1,                    // the depth of the nest
  parameter logic [32*LOOPS-1:0] COUNTS = 2   // 32 bits a loop, the innermost (loop 0) lowest
) (
  input  wire  clk, rst, step,
  output logic [LOOPS-1:0] ends  // bit i: loops 0 .. i are all in their last iteration
);
  // Innermost loops of one iteration always end. The first that counts is the one that moves in
  // every step, so the rest stand still in the step that brings it to its last iteration.
  function automatic integer first_that_counts(input integer none);
    integer i;
    first_that_counts = none;
    for (i = LOOPS - 1; i >= 0; i--) if (COUNTS[32*i +: 32] > 1) first_that_counts = i;
  endfunction
  localparam int FASTEST = first_that_counts(LOOPS);
  localparam logic [LOOPS-1:0] ALWAYS_END = LOOPS'((1 << FASTEST) - 1);

  logic [LOOPS-1:0] ended, end_next;
  assign ends = ended | ALWAYS_END;
  always_ff @(posedge clk) if (rst || step) ended <= rst ? '0 : end_next;

  for (genvar i = 0; i < LOOPS; i++) begin : gen_loop
    localparam int COUNT = COUNTS[32*i +: 32], BITS = COUNT > 1 ? $clog2(COUNT) : 1;
    // Each loop has a wire of its own, since a simulator would see a circle in a chain of bits
    // within `end_next`.
    wire ends_next;
    assign end_next[i] = ends_next;
    if (i < FASTEST) begin : gen_single
      assign ends_next = 1'b0;
    end else if (i == FASTEST) begin : gen_fastest
      logic [BITS-1:0] index;
      fl_counter #(.COUNT(COUNT)) counter (.clk, .rst, .step, .value(index), .last());
      assign ends_next = index == BITS'(COUNT - 2);
    end else begin : gen_outer
      logic last;
      fl_counter #(.COUNT(COUNT)) counter (.clk, .rst, .step(step && ends[i-1]), .value(), .last);
      assign ends_next = gen_loop[i-1].ends_next && last;
    end
  end
endmodule

`default_nettype wire
