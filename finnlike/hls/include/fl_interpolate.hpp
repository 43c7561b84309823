// Linear interpolation along one axis, whose slices (rows, say) are FOLDS beats each.
//
// Output slice j lies at (START + j x STEP) / DENOMINATOR of the input, clamped to its ends, and is
// given times DENOMINATOR. A pass over a slice's beats takes in a slice, gives one, or does both.
#pragma once

#include "fl_core.hpp"

namespace fl {

// `slices` holds the newest slice, and if STORED is 2 the one before it.
template <class C, class X, class Y>
void interpolate(hls::stream<X>& x, hls::stream<Y>& y, X (&slices)[C::STORED][C::FOLDS]) {
#pragma HLS inline
  using Result = typename Y::Element;
  using Difference = ap_int<X::Element::width + 1>;
  constexpr int FIRST_LEAD = -C::DENOMINATOR - C::START;
  Counter<C::FOLDS> fold;
  Counter<C::X_SLICES> taken;
  Counter<C::Y_SLICES> given;
  bool all_taken = false, all_given = false;
  // The position of the newest slice taken, less that of the next slice to give.
  typename C::Lead lead = FIRST_LEAD;

  for (int step = 0; step < C::STEPS; step++) {
#pragma HLS pipeline II=1 rewind style=flp
    const bool takes = !all_taken && (lead.to_int() < 0 || all_given);
    const int lead_in_pass = lead.to_int() + (takes ? +C::DENOMINATOR : 0);
    const bool gives = !takes || (!all_given && (lead_in_pass >= 0 || taken.last()));

    X newer = slices[0][fold.value()], older = slices[C::STORED - 1][fold.value()];
    if (takes) {
      const X in = x.read();
      // The first slice stands in for the one before it, which clamps the positions before it.
      older = taken.first() ? in : newer;
      newer = in;
      if (C::STORED > 1) slices[C::STORED - 1][fold.value()] = older;
      slices[0][fold.value()] = newer;
    }
    if (gives) {
      // Beyond the last slice, all the weight is on that.
      const typename C::Weight weight = lead_in_pass < 0 ? 0 : lead_in_pass;
      Y out;
      for (int i = 0; i < Y::LANES; i++) {
        const Difference difference = older.lane[i].to_int64() - newer.lane[i].to_int64();
        out.lane[i] = newer.lane[i].to_int64() * C::DENOMINATOR;
        out.lane[i] += Multiplier<C::DSP>::template product<Result>(difference, weight);
      }
      y.write(out);
    }

    if (fold.step()) {
      if (takes) all_taken = taken.step();
      if (gives) all_given = given.step();
      lead = lead_in_pass - (gives ? +C::STEP : 0);
      if (all_taken && all_given) {
        all_taken = all_given = false;
        lead = FIRST_LEAD;
      }
    }
  }
}

}  // namespace fl
