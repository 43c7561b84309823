// Properties of a stream module, for Yosys's temporal induction. These modules never look at their
// data, so it is enough to send them a count: each reader must get the same count, in order.
module reader #(parameter int LANES = 1, PATIENCE = 1) (
  input logic clk, rst, valid, ready,
  input logic [2:0] filled,  // the lanes that the next beat is to fill
  input logic [LANES*3-1:0] data,
  input logic [2:0] sent,
  output logic [2:0] owed
);
  logic [2:0] received;
  logic [1:0] starved;
  logic stalled;
  assign owed = sent - received;

  always_ff @(posedge clk) begin
    received <= rst ? '0 : received + (valid && ready ? filled : '0);
    stalled <= !rst && valid && !ready;
    starved <= !rst && !valid && owed >= filled ? starved + 1'b1 : '0;
  end
  always_comb
    if (!rst) begin
      assert (valid || !stalled);
      assert (starved < 2'(PATIENCE));  // nothing is kept back
      if (valid) assert (owed >= filled);
      for (int i = 0; i < LANES; i++)
        if (valid && i < filled) assert (data[3*i +: 3] == received + 3'(i));
    end
endmodule

module proof #(
  parameter KIND = "fifo",
  parameter int X = 1, Y = 1, WAYS = 1, DEPTH = 1, BLOCK = 0, RING = 0,
  parameter int X_LAST = X, Y_LAST = Y  // the lanes of every second beat
) (
  input logic clk, reset, x_valid,
  input logic [2:0] spare,
  input logic [WAYS-1:0] y_ready
);
  logic started = 1'b0, x_second, y_second;
  logic [2:0] sent;
  wire rst = reset || !started;
  wire x_ready;
  wire [3*WAYS-1:0] owed;
  wire [WAYS-1:0] y_valid;
  wire [3*X-1:0] x_data;
  wire [3*Y*WAYS-1:0] y_data;
  wire [2:0] given = 3'(x_second ? X_LAST : X), filled = 3'(y_second ? Y_LAST : Y);

  always_ff @(posedge clk) begin
    started <= 1'b1;
    sent <= rst ? '0 : sent + (x_valid && x_ready ? given : '0);
    x_second <= !rst && X_LAST < X && x_second != (x_valid && x_ready);
    y_second <= !rst && Y_LAST < Y && y_second != (y_valid[0] && y_ready[0]);
  end
  for (genvar i = 0; i < X; i++) assign x_data[3*i +: 3] = i < given ? sent + 3'(i) : spare;

  if (KIND == "fifo") begin : gen_fifo
    fl_fifo #(.WIDTH(3), .DEPTH(DEPTH), .STYLE(BLOCK ? "block" : "distributed")) dut (.*);
    always_comb if (!rst && DEPTH > 1) assert (x_ready == (owed < DEPTH));
  end else if (KIND == "fork") begin : gen_fork
    fl_fork #(.WIDTH(3), .WAYS(WAYS)) dut (.*);
  end else begin : gen_converter
    fl_converter #(.X_WIDTH(3 * X), .X_UNITS(X), .X_BEATS(1 + (X_LAST < X)), .X_LAST(X_LAST),
                   .Y_WIDTH(3 * Y), .Y_UNITS(Y), .Y_BEATS(1 + (Y_LAST < Y)), .Y_LAST(Y_LAST),
                   .UNIT(3), .CAPACITY(X + Y - 1)) dut (.*);
  end

  // A ring has too many states for plain induction, so what it must hold is spelt out and proved
  // too. The test's script connects these wires to its registers.
  (* keep *) wire [1:0] head, tail;
  (* keep *) wire [2:0] count_less_one;
  (* keep *) wire [3*DEPTH-1:0] words;
  if (RING) begin : gen_ring
    wire [2:0] fill = count_less_one + 1'b1, stored = fill - 3'(BLOCK && y_valid[0]);
    always_comb
      if (!rst) begin
        assert (fill <= DEPTH && stored <= fill && fill == owed[2:0]);
        assert (head < DEPTH && tail == (head + stored) % DEPTH);
        for (int i = 0; i < DEPTH; i++)
          if (i < stored) assert (words[(head+i)%DEPTH*3 +: 3] == 3'(sent - stored + i));
      end
  end

  for (genvar r = 0; r < WAYS; r++)
    reader #(.LANES(Y), .PATIENCE(1 + BLOCK)) check (
      .clk, .rst, .valid(y_valid[r]), .ready(y_ready[r]), .data(y_data[3*Y*r +: 3*Y]), .sent,
      .filled, .owed(owed[3*r +: 3]));
endmodule
