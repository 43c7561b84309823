// A delay of one frame. A loop calls its two halves, one before its body and one after.
#pragma once

#include "fl_core.hpp"

namespace fl {

// Gives the frame that is kept, or the initial one at the start of a sequence.
template <class C, class Y, class Kept, class Initial>
void recall(hls::stream<Y>& y, const Kept& kept, const Initial& initial) {
#pragma HLS inline
  static bool starts_sequence = true;
  static Counter<C::PERIOD ? C::PERIOD : 1> frame;
#pragma HLS reset variable=starts_sequence
#pragma HLS reset variable=frame
  for (int step = 0; step < C::STEPS; step++) {
#pragma HLS pipeline II=1 style=flp
    using Element = typename Y::Element;
    const int address = C::INITIAL_BEATS == 1 ? 0 : step;
    Y out;
    for (int i = 0; i < Y::LANES; i++)
      out.lane[i] =
          starts_sequence ? field<Element>(initial, address, i) : Element(kept[0][step].lane[i]);
    y.write(out);
  }
  starts_sequence = C::PERIOD && frame.step();
}

// Likewise, once the frame's tick has come.
template <class C, class Tick, class Y, class Kept, class Initial>
void recall(hls::stream<Tick>& tick, hls::stream<Y>& y, const Kept& kept, const Initial& initial) {
#pragma HLS inline
  tick.read();
  recall<C>(y, kept, initial);
}

template <class C, class X, class Kept>
void retain(hls::stream<X>& x, Kept& kept) {
#pragma HLS inline
  for (int step = 0; step < C::STEPS; step++) {
#pragma HLS pipeline II=1 style=flp
    kept[0][step] = x.read();
  }
}

template <class C, class X, class Y, class Kept, class Initial>
void state(hls::stream<X>& x, hls::stream<Y>& y, Kept& kept, const Initial& initial) {
#pragma HLS inline
  recall<C>(y, kept, initial);
  retain<C>(x, kept);
}

template <class C, class X, class Tick, class Y, class Kept, class Initial>
void state(hls::stream<X>& x, hls::stream<Tick>& tick, hls::stream<Y>& y, Kept& kept,
           const Initial& initial) {
#pragma HLS inline
  tick.read();
  state<C>(x, y, kept, initial);
}

}  // namespace fl
