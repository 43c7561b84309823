// What fl_requantize.hpp computes, for one lane and a digit at a time, the lowest first.
//
// The memory of digits is that of the RTL's fl_serial_requantize. If channels share its rows, a
// second memory has each fold's next row. A value takes C::STEPS_EACH steps, as it does there.
#pragma once

#include "fl_requantize.hpp"

namespace fl {

template <class C>
int next_row(int fold) {
#pragma HLS inline
  return fold + 1 < C::FOLDS ? fold + 1 : 0;
}

template <class C, class Rows>
int next_row(int fold, const Rows& rows) {
#pragma HLS inline
  return field<Index<C::ROWS>>(rows, fold, 0).to_int();
}

template <class C, class X, class Y, class Digits, class... Rows>
void serial_requantize(hls::stream<X>& x, hls::stream<Y>& y, const Digits& digits,
                       const Rows&... rows) {
#pragma HLS inline
  using Digit = ap_uint<C::DIGIT_BITS>;
  using Partial = ap_int<X::Element::width + C::DIGIT_BITS + 2>;
  using Total = ap_uint<C::DIGITS * C::DIGIT_BITS>;
  Counter<C::STEPS_EACH> position;
  Counter<C::FOLDS> fold;
  Index<C::ROWS> row = 0;
  typename X::Element in = 0;
  Partial carried = 0;
  Total total = 0;

  // Digit n of the factor (lane 0) or of the bias (lane 1). Those not stored repeat the sign.
  const auto digit_of = [&](int lane, int n) -> Digit {
    const int stored = n < C::STORED ? n : C::STORED - 1;
    const int address = row.to_int() * C::ROW_STRIDE + stored * C::DIGIT_STRIDE;
    const Digit digit = field<Digit>(digits, address, lane);
    return n < C::STORED ? digit : Digit(-(digit.to_int() >> (C::DIGIT_BITS - 1)));
  };

  for (int step = 0; step < C::STEPS; step++) {
#pragma HLS pipeline II=1 rewind style=flp
    const int n = position.value();
    if (position.first()) {
      in = x.read().lane[0];
      carried = 0;
    }
    if (n < C::DIGITS) {
      carried += Multiplier<false>::product<Partial>(in, digit_of(0, n));
      if (n >= C::BIAS_ZEROS) carried += digit_of(1, n - C::BIAS_ZEROS);
      total >>= +C::DIGIT_BITS;
      total |= Total(Digit(carried)) << (C::DIGITS - 1) * C::DIGIT_BITS;
      carried >>= +C::DIGIT_BITS;
    }
    if (position.step()) {
      Y out;
      out.lane[0] = rounded<C>(typename C::Sum(total >> +C::DROPPED_BITS).to_int64());
      y.write(out);
      row = next_row<C>(fold.value(), rows...);
      fold.step();
    }
  }
}

}  // namespace fl
