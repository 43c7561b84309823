// The sum, MAXIMUM or MINIMUM of A_FACTOR * a and B_FACTOR * b + BIAS, or with MULTIPLY, a * b.
// A sum loses its low SHIFT bits.
#pragma once

#include "fl_core.hpp"

namespace fl {

template <class C, class A, class B, class Y>
void combine(hls::stream<A>& a, hls::stream<B>& b, hls::stream<Y>& y) {
#pragma HLS inline
  using Result = typename Y::Element;
  using Term = typename C::Term;
  using Times = Multiplier<C::DSP>;
  const typename C::AFactor a_factor = C::A_FACTOR;
  const typename C::BFactor b_factor = C::B_FACTOR;
  const Term bias = C::BIAS;
  for (int step = 0; step < C::STEPS; step++) {
#pragma HLS pipeline II=1 rewind style=flp
    const A left = a.read();
    const B right = b.read();
    Y out;
    for (int i = 0; i < Y::LANES; i++) {
      if (C::MULTIPLY) {
        out.lane[i] = Times::template product<Result>(left.lane[i], right.lane[i]);
      } else {
        Term result = Times::template product<Term>(left.lane[i], a_factor);
        Term other = Times::template product<Term>(right.lane[i], b_factor);
        other += bias;
        if (!C::MAXIMUM && !C::MINIMUM) result += other;
        else if ((result < other) == C::MAXIMUM) result = other;
        out.lane[i] = result.to_int64() >> C::SHIFT;
      }
    }
    y.write(out);
  }
}

}  // namespace fl
