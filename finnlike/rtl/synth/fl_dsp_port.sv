// Lays values out for a port of a DSP block. It is only wires.
//
// COUNT values, STRIDE bits apart, stand for their sum. That is `word` less `signs`, which is for
// the pre-adder to work out: the top value is sign-extended, and `signs` has twice the sign bit of
// each other. Or TERMS values each fill TERM_BITS, for a block that multiplies them one by one.
`default_nettype none

module fl_dsp_port #(
  parameter int COUNT = 1,     // values that make one number
  parameter int BITS = 4,      // of a value
  parameter bit SIGNED = 0,    // values are two's complement
  parameter int STRIDE = 8,    // bits from one of COUNT to the next
  parameter int TERMS = 1,     // values that stay apart; COUNT is then 1
  parameter int TERM_BITS = 9  // from one of those to the next
) (
  input  wire  [TERMS*COUNT*BITS-1:0] values,
  output logic [26:0] word, signs
);
  localparam int VALUES = TERMS * COUNT, APART = TERMS > 1 ? TERM_BITS : STRIDE;
  // What is kept of each sign-extended value but the top one.
  localparam logic [26:0] KEPT = ~({27{1'b1}} << (TERMS > 1 ? TERM_BITS : BITS));

  for (genvar i = 0; i < VALUES; i++) begin : gen_value
    localparam bit IS_TOP = i == VALUES - 1;
    wire negative = SIGNED && values[(i+1)*BITS-1];
    wire [26:0] extended = 27'($signed({negative, values[i*BITS +: BITS]}));
    wire [26:0] own_bits = (IS_TOP ? extended : extended & KEPT) << (i * APART);
    wire [26:0] own_sign = 27'({negative && !IS_TOP && TERMS == 1, BITS'(0)}) << (i * APART);
    wire [53:0] so_far;
    if (i == 0) begin : gen_first
      assign so_far = {own_bits, own_sign};
    end else begin : gen_later
      assign so_far = {own_bits, own_sign} | gen_value[i-1].so_far;
    end
  end
  assign {word, signs} = gen_value[VALUES-1].so_far;
endmodule

`default_nettype wire
