// 1 / sqrt(x) as a mantissa and a shift, one bit in each cycle. A tag travels with it.
//
// With x read as a fraction, which has at most MOST_SHIFT pairs of leading zeros:
//   root     = floor(2 ** BITS * sqrt(x * 4 ** shift)), where `shift` is those pairs
//   mantissa = floor(2 ** (2 * BITS - 2) / root), from 2 ** (BITS - 2) to twice that
// Both recurrences are non-restoring, so a step is one adder. A smaller x gives any result.
//
// Latency 2 * BITS + MOST_SHIFT + 2 from `start`; see fl_iterations. No combinational path.
`default_nettype none

module fl_inverse_root #(
  parameter int X_BITS = 16,     // of x; even
  parameter int BITS = 8,        // of the root and of the mantissa
  parameter int MOST_SHIFT = 3,  // see above
  parameter int TAG_BITS = 1,    // of the tag
  parameter int SPACING = 4,     // the least cycles from one start to the next
  localparam int SHIFT_BITS = MOST_SHIFT > 0 ? $clog2(MOST_SHIFT + 1) : 1
) (
  input  wire  clk, start,
  input  wire  [X_BITS-1:0] x,
  input  wire  [TAG_BITS-1:0] tag,
  output logic [BITS-1:0] mantissa,
  output logic [SHIFT_BITS-1:0] shift,
  output logic [TAG_BITS-1:0] late_tag
);
  if (X_BITS % 2 != 0) begin : gen_bad_bits
    X_BITS_must_be_even bad_parameters ();
  end

  // The root. Leading zeros pass through it and leave nothing, so no normaliser is needed: the
  // root stops when it is full, and the steps that are left over count the shift down.
  localparam int ROOT_STEPS = BITS + MOST_SHIFT, ROOT_STAGES = ROOT_STEPS / SPACING + 1;
  localparam int ROOT_WIDTH = TAG_BITS + SHIFT_BITS + BITS + (BITS + 2) + X_BITS;
  wire [ROOT_STAGES*ROOT_WIDTH-1:0] root_state, root_next;
  wire [TAG_BITS+SHIFT_BITS-1:0] tag_and_shift;
  wire [BITS-1:0] full_root;
  wire [BITS+2+X_BITS-1:0] root_leftovers;
  wire root_done;

  fl_iterations #(.WIDTH(ROOT_WIDTH), .STEPS(ROOT_STEPS), .SPACING(SPACING)) roots (
    .clk, .start, .first({tag, SHIFT_BITS'(MOST_SHIFT), (2 * BITS + 2)'(0), x}),
    .state(root_state), .next(root_next), .done(root_done),
    .result({tag_and_shift, full_root, root_leftovers}));

  for (genvar s = 0; s < ROOT_STAGES; s++) begin : gen_root_step
    wire [TAG_BITS-1:0] held_tag;
    wire [SHIFT_BITS-1:0] count;
    wire [BITS-1:0] root;
    wire [BITS+1:0] remainder;
    wire [X_BITS-1:0] radicand;
    assign {held_tag, count, root, remainder, radicand} = root_state[s*ROOT_WIDTH +: ROOT_WIDTH];
    wire is_full = root[BITS-1], was_negative = remainder[BITS+1];
    // Adds 4 * root + 3, or subtracts 4 * root + 1, which is to add 4 * ~root + 3.
    wire [BITS+1:0] rest =
        {remainder[BITS-1:0], radicand[X_BITS-1 -: 2]} + {was_negative ? root : ~root, 2'b11};
    wire [BITS-1:0] longer_root = {root[BITS-2:0], !rest[BITS+1]};
    assign root_next[s*ROOT_WIDTH +: ROOT_WIDTH] = {
        held_tag, count - SHIFT_BITS'(is_full), is_full ? root : longer_root, rest,
        X_BITS'({radicand, 2'b00})};
  end

  // Its reciprocal. The remainder starts from the dividend's one bit that is set.
  localparam int STAGES = BITS / SPACING + 1, HELD_BITS = TAG_BITS + SHIFT_BITS;
  localparam int WIDTH = HELD_BITS + BITS + BITS + (BITS + 1);
  localparam logic [BITS:0] DIVIDEND = (BITS + 1)'(1) << (BITS - 2);
  wire [STAGES*WIDTH-1:0] state, next;
  wire [2*BITS:0] leftovers;

  fl_iterations #(.WIDTH(WIDTH), .STEPS(BITS), .SPACING(SPACING)) divisions (
    .clk, .start(root_done),
    .first({tag_and_shift, BITS'(0), full_root, DIVIDEND}),
    .state, .next, .done(), .result({late_tag, shift, mantissa, leftovers}));

  for (genvar s = 0; s < STAGES; s++) begin : gen_division_step
    wire [HELD_BITS-1:0] held;
    wire [BITS-1:0] quotient, divisor;
    wire [BITS:0] remainder;
    assign {held, quotient, divisor, remainder} = state[s*WIDTH +: WIDTH];
    wire subtracts = !remainder[BITS];
    wire [BITS:0] term = {1'b0, divisor} ^ {(BITS + 1){subtracts}};
    // The doubled remainder's low bit is free, and takes the subtraction's carry.
    wire [BITS:0] rest = {remainder[BITS-1:0], subtracts} + term;
    assign next[s*WIDTH +: WIDTH] = {held, quotient[BITS-2:0], !rest[BITS], divisor, rest};
  end
endmodule

`default_nettype wire
