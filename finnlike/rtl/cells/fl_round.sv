// The end of a requantizer: rounds a shifted sum, and tells whether it is past a limit.
// The result is LOW if `below`, HIGH if `above`, and else `rounded`. Combinational.
//
// Every rounding mode is a floor, less one in some cases. The sum holds the mode's offset, and bit
// {positive, odd, tie} of DECREMENT says whether one is taken off such a floor.
`default_nettype none

module fl_round #(
  parameter int FLOOR_BITS = 10,                      // of the shifted sum, which is signed
  parameter int Y_BITS = 8,                           // of a result
  parameter logic [7:0] DECREMENT = '0,               // see above
  parameter logic signed [FLOOR_BITS-1:0] LOW = '0,   // the least result
  parameter logic signed [FLOOR_BITS-1:0] HIGH = '0   // the greatest
) (
  input  wire  signed [FLOOR_BITS-1:0] floor,
  input  wire  tie,
  output logic [Y_BITS-1:0] rounded,
  output logic below, above
);
  localparam bit Y_SIGNED = LOW < 0;
  localparam int MAGNITUDE_BITS = Y_BITS - 32'(Y_SIGNED);
  localparam logic signed [Y_BITS:0] GREATEST = ((Y_BITS + 1)'(1) << MAGNITUDE_BITS) - 1'b1;
  localparam logic signed [Y_BITS:0] LEAST = Y_SIGNED ? ~GREATEST : '0;
  localparam logic signed [Y_BITS:0] Y_LOW = (Y_BITS + 1)'(LOW), Y_HIGH = (Y_BITS + 1)'(HIGH);

  wire negative = floor[FLOOR_BITS-1];
  wire positive = !negative && floor != '0;
  wire decrement = DECREMENT[{positive, floor[0], tie}];
  assign rounded = Y_BITS'(floor) - Y_BITS'(decrement);

  // The high bits alone say whether the floor fits the result's type. Limits that are the ends of
  // that type, as most are, then need no comparator.
  wire signed [FLOOR_BITS-1:0] high_bits = floor >>> MAGNITUDE_BITS;
  wire fits = high_bits == '0 || (Y_SIGNED && high_bits == '1);
  wire signed [Y_BITS:0] narrow = {negative, floor[Y_BITS-1:0]};
  // The floor is compared, so as not to wait for the decrement. That is the same, since a floor of
  // LOW gives LOW either way, and one above HIGH is at least HIGH after it.
  wire may_fall_below = DECREMENT != '0 && narrow == Y_LOW;
  assign below = fits ? (Y_LOW != LEAST && narrow < Y_LOW) || may_fall_below : negative;
  assign above = fits ? Y_HIGH != GREATEST && narrow > Y_HIGH : !negative;
endmodule

`default_nettype wire
