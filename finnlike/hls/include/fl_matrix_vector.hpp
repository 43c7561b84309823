// Matrix times vector, then any thresholds.
//
// The loops are, innermost first: BEATS of a vector, PASSES over it for PE results each, and SETS
// of WAYS groups. An input beat holds SIMD operands of each of WAYS groups of PIXELS pixels. The
// first pass reads the vector, and later ones replay it. Every SPAN-th beat has only LAST_LANES
// operands. A BIPOLAR weight is a bit that stands for -1 or +1; with XNOR, so is an operand, and
// the sum counts where they agree. With EXPONENT_BITS, a weight is stored as {exponent,
// significand}, and stands for significand << exponent.
#pragma once

#include "fl_threshold_search.hpp"

namespace fl {

template <class C, class Weights>
typename C::Weight weight(const Weights& weights, int word, int lane) {
#pragma HLS inline
  using Weight = typename C::Weight;
  using Significand = typename C::Significand;
  const auto stored = field<ap_uint<C::EXPONENT_BITS + Significand::width>>(weights, word, lane);
  const unsigned exponent = stored.to_uint64() >> Significand::width;
  return Weight(Significand(stored)) << exponent;
}

template <class C, class Operand>
typename C::Sum term(const Operand& x, const typename C::Weight& w) {
#pragma HLS inline
  using Sum = typename C::Sum;
  if (C::XNOR) return Sum(x.to_int() == w.to_int() ? 1 : 0);
  if (C::BIPOLAR) return Sum(w.to_int() ? x.to_int64() : -x.to_int64());
  return Multiplier<C::DSP>::template product<Sum>(x, w);
}

// One step's part of a result, from the SIMD operands of one of the vectors in a beat.
template <class C, class X, class Weights>
typename C::Sum dot_product(const X& in, int vector, const Weights& weights, int word, int result,
                            bool part_filled) {
#pragma HLS inline
  using Sum = typename C::Sum;
  Sum dot = 0;
  for (int s = 0; s < C::SIMD; s++) {
    // A spare lane has weight 0, unless one bit cannot say so.
    const bool spare = C::BIPOLAR && s >= C::LAST_LANES && part_filled;
    const auto w = weight<C>(weights, word, result * C::SIMD + s);
    dot += spare ? Sum(0) : term<C>(in.lane[vector * C::SIMD + s], w);
  }
  return dot;
}

template <class C, class X, class Y, class Replay, class Weights, class... Tables>
void matrix_vector(hls::stream<X>& x, hls::stream<Y>& y, Replay& replay, const Weights& weights,
                   const Tables&... tables) {
#pragma HLS inline
  using Sum = typename C::Sum;
  Counter<C::BEATS> beat;
  Counter<C::PASSES> pass;
  Counter<C::SPAN> span;
  Counter<C::BEATS * C::PASSES * C::SETS> word;
  Counter<C::FOLDS> fold;
  Sum sums[Y::LANES];
#pragma HLS array_partition variable=sums complete

  for (int step = 0; step < C::STEPS; step++) {
#pragma HLS pipeline II=1 rewind style=flp
    X in;
    if (pass.first()) {
      in = x.read();
      if (C::PASSES > 1) replay[0][beat.value()] = in;
    } else {
      in = replay[0][beat.value()];
    }

    for (int r = 0; r < Y::LANES; r++) {
      const int result = r % (C::WAYS * C::PE);  // pixels share weights
      Sum dot = dot_product<C>(in, r / C::PE, weights, word.value(), result, span.last());
      if (!beat.first()) dot += sums[r];
      sums[r] = dot;
    }

    word.step();
    span.step();
    if (beat.step()) {
      Y out;
      for (int r = 0; r < Y::LANES; r++)
        out.lane[r] = threshold<C>(sums[r], r, fold.value(), tables...);
      y.write(out);
      pass.step();
      fold.step();
    }
  }
}

}  // namespace fl
