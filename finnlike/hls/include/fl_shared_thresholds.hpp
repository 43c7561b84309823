// Thresholds for channels that differ only by a bias: an add, and one row of thresholds for all.
// The lanes see the same channels every C::FOLDS beats.
#pragma once

#include "fl_threshold_search.hpp"

namespace fl {

template <class C, class X, class Y, class Offsets, class... Tables>
void shared_thresholds(hls::stream<X>& x, hls::stream<Y>& y, const Offsets& offsets,
                       const Tables&... tables) {
#pragma HLS inline
  Counter<C::FOLDS> fold;
  for (int step = 0; step < C::STEPS; step++) {
#pragma HLS pipeline II=1 rewind style=flp
    const X in = x.read();
    Y out;
    for (int i = 0; i < X::LANES; i++) {
      typename C::Threshold key = in.lane[i];
      key <<= +C::FRACTION_BITS;
      key += field<typename C::Offset>(offsets, fold.value(), i);
      out.lane[i] = threshold<C>(key, i, 0, tables...);
    }
    y.write(out);
    fold.step();
  }
}

}  // namespace fl
