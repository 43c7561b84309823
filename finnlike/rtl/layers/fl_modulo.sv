// Each element modulo a positive constant of its channel, from <FILES>_moduli.mem.
//
// It is long division with no quotient. The bits of x above the lowest STAGES give the first
// remainder, and each stage brings down one more. The remainder of a negative x starts from its
// high bits plus the modulus, and so is never negative. A modulus of 2 ** R_BITS needs no stage.
//
// Latency STAGES + 3, one beat per cycle. No combinational path between the ports.
`default_nettype none

module fl_modulo #(
  parameter int LANES = 1,       // elements in a beat
  parameter int FOLDS = 1,       // beats until the lanes have the same moduli again
  parameter int X_BITS = 6,      // of an input element
  parameter bit X_SIGNED = 0,    // those are two's complement
  parameter int M_BITS = 3,      // of a modulus
  parameter int R_BITS = 3,      // of a remainder that is not negative
  parameter int Y_BITS = 3,      // of a result
  parameter bit KEEPS_SIGN = 0,  // a result has the sign of its x, as in C
  parameter int STAGES = 4,      // of the division
  parameter int PLACES = 8,      // of the output FIFO: see fl_landing
  parameter FILES = ""           // the stem of the memory image's name
) (
  input  wire  clk, rst,
  input  wire  x_valid,
  output logic x_ready,
  input  wire  [LANES*X_BITS-1:0] x_data,
  output logic y_valid,
  input  wire  y_ready,
  output logic [LANES*Y_BITS-1:0] y_data
);
  if (STAGES > X_BITS) begin : gen_bad_stages
    STAGES_must_not_exceed_X_BITS bad_parameters ();
  end

  localparam int FOLD_BITS = FOLDS > 1 ? $clog2(FOLDS) : 1;
  logic [FOLD_BITS-1:0] fold;
  logic [LANES*M_BITS-1:0] moduli;
  logic [LANES*X_BITS-1:0] operands;
  logic [LANES*Y_BITS-1:0] results;
  wire step = x_valid && x_ready;

  fl_counter #(.COUNT(FOLDS)) folds (.clk, .rst, .step, .value(fold), .last());
  fl_rom #(.WIDTH(LANES * M_BITS), .DEPTH(FOLDS), .FILE({FILES, "_moduli.mem"})) rom (
    .clk, .addr(fold), .data(moduli));
  always_ff @(posedge clk) operands <= x_data;

  for (genvar l = 0; l < LANES; l++) begin : gen_lane
    wire [X_BITS-1:0] operand = operands[l*X_BITS +: X_BITS];
    wire signed [X_BITS:0] extended = {X_SIGNED && operand[X_BITS-1], operand};
    wire [M_BITS-1:0] modulus = moduli[l*M_BITS +: M_BITS];

    for (genvar s = 0; s <= STAGES; s++) begin : gen_stage
      logic [X_BITS:0] x;  // synthesis keeps only the bits that later stages read
      logic [M_BITS-1:0] m;
      logic [R_BITS-1:0] remainder;
      if (s == 0) begin : gen_first
        always_ff @(posedge clk) begin
          {x, m} <= {extended, modulus};
          remainder <= R_BITS'(extended >>> STAGES) + (extended < 0 ? R_BITS'(modulus) : '0);
        end
      end else begin : gen_later
        wire [R_BITS:0] dividend = {gen_stage[s-1].remainder, gen_stage[s-1].x[STAGES-s]};
        wire [R_BITS:0] reduced = dividend - (R_BITS + 1)'(gen_stage[s-1].m);
        wire borrows = reduced[R_BITS];
        always_ff @(posedge clk) begin
          {x, m} <= {gen_stage[s-1].x, gen_stage[s-1].m};
          remainder <= borrows ? dividend[R_BITS-1:0] : reduced[R_BITS-1:0];
        end
      end
    end

    wire [R_BITS-1:0] remainder = gen_stage[STAGES].remainder;
    wire is_negative = KEEPS_SIGN && gen_stage[STAGES].x[X_BITS] && remainder != '0;
    assign results[l*Y_BITS +: Y_BITS] =
        Y_BITS'(remainder) - (is_negative ? Y_BITS'(gen_stage[STAGES].m) : '0);
  end

  fl_landing #(.WIDTH(LANES * Y_BITS), .CYCLES(STAGES + 2), .PLACES(PLACES)) landing (
    .clk, .rst, .room(x_ready), .claim(step), .data(results), .y_valid, .y_ready, .y_data);
endmodule

`default_nettype wire
