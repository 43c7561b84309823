// y = clip(((x << gain) + bias) >> shift, low, high), where every lane has constants of its own:
// a quantizer whose scales are powers of two, with a lane for each channel.
//
// The bias holds the half that rounds to nearest. With TO_EVEN, an odd result with no remainder
// is a tie, and goes down by one. Each table has lane 0 in its lowest bits.
//
// Latency STAGES, one beat per cycle. No combinational path between the ports.
`default_nettype none

module fl_shift_clip #(
  parameter int LANES = 1,      // elements in a beat
  parameter int X_BITS = 8,     // of an input
  parameter bit X_SIGNED = 0,   // inputs are two's complement
  parameter int SUM_BITS = 10,  // of a sum and of the limits, all signed
  parameter int Y_BITS = 4,     // of a result
  parameter bit TO_EVEN = 0,    // see above
  parameter int STAGES = 1,     // 2 puts a register between the sum and the clip
  parameter logic [8*LANES-1:0] GAINS = '0,
  parameter logic [8*LANES-1:0] SHIFTS = '0,
  parameter logic [SUM_BITS*LANES-1:0] BIASES = '0,
  parameter logic [SUM_BITS*LANES-1:0] LOWS = '0,
  parameter logic [SUM_BITS*LANES-1:0] HIGHS = '0
) (
  input  wire  clk, rst,
  input  wire  x_valid,
  output logic x_ready,
  input  wire  [LANES*X_BITS-1:0] x_data,
  output logic y_valid,
  input  wire  y_ready,
  output logic [LANES*Y_BITS-1:0] y_data
);
  if (STAGES != 1 && STAGES != 2) begin : gen_bad_stages
    STAGES_must_be_1_or_2 bad_parameters ();
  end

  // Whether value >= limit, as a chain of gates. A limit is mostly a power of two, which leaves
  // few gates. Of a comparison, synthesis would make a carry chain.
  function automatic logic reaches(input logic [SUM_BITS-1:0] value, limit);
    reaches = 1'b1;
    for (int i = 0; i < SUM_BITS - 1; i++)
      reaches = limit[i] ? value[i] && reaches : value[i] || reaches;
    reaches = limit[SUM_BITS-1] ? !value[SUM_BITS-1] || reaches : !value[SUM_BITS-1] && reaches;
  endfunction

  logic sums_valid, sums_ready;
  logic [LANES*Y_BITS-1:0] results;

  if (STAGES == 2) begin : gen_sum_stage
    fl_stages stage (.clk, .rst, .x_valid, .x_ready, .y_valid(sums_valid), .y_ready(sums_ready),
                     .loads());
  end else begin : gen_no_sum_stage
    assign {sums_valid, x_ready} = {x_valid, sums_ready};
  end

  for (genvar l = 0; l < LANES; l++) begin : gen_lane
    localparam logic [7:0] GAIN = GAINS[8*l +: 8], SHIFT = SHIFTS[8*l +: 8];
    localparam logic [SUM_BITS-1:0] BIAS = BIASES[SUM_BITS*l +: SUM_BITS];
    localparam logic [SUM_BITS-1:0] LOW = LOWS[SUM_BITS*l +: SUM_BITS];
    localparam logic [SUM_BITS-1:0] HIGH = HIGHS[SUM_BITS*l +: SUM_BITS];
    localparam logic [SUM_BITS-1:0] REMAINDER = ~({SUM_BITS{1'b1}} << SHIFT);
    // The clip looks at the floor, so an odd LOW is clipped too, lest a tie take it further down.
    localparam logic [SUM_BITS-1:0] FIRST_UNCLIPPED = LOW + SUM_BITS'(LOW[0]);

    wire [X_BITS-1:0] x = x_data[l*X_BITS +: X_BITS];
    wire [SUM_BITS-1:0] extended = SUM_BITS'($signed({X_SIGNED && x[X_BITS-1], x}));
    wire [SUM_BITS-1:0] next_sum = (extended << GAIN) + BIAS;
    logic signed [SUM_BITS-1:0] sum;
    if (STAGES == 2) begin : gen_register
      always_ff @(posedge clk) if (x_ready) sum <= next_sum;
    end else begin : gen_wire
      assign sum = next_sum;
    end

    wire [SUM_BITS-1:0] floor = sum >>> SHIFT;
    wire tie = TO_EVEN && SHIFT != '0 && (sum & REMAINDER) == '0;
    wire [Y_BITS-1:0] rounded = Y_BITS'(floor) & ~(Y_BITS'(tie));
    wire too_low = !reaches(floor, FIRST_UNCLIPPED), too_high = reaches(floor, HIGH + 1'b1);
    assign results[l*Y_BITS +: Y_BITS] =
        too_low ? Y_BITS'(LOW) : too_high ? Y_BITS'(HIGH) : rounded;
  end

  fl_skid #(.WIDTH(LANES * Y_BITS)) skid (
    .clk, .rst, .x_valid(sums_valid), .x_ready(sums_ready), .x_data(results),
    .y_valid, .y_ready, .y_data);
endmodule

`default_nettype wire
