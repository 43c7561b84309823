// 2 ** -x of each element, in fixed point.
#pragma once

#include "fl_exp_log.hpp"

namespace fl {

template <class C, class X, class Y, class Curve>
void exponential(hls::stream<X>& x, hls::stream<Y>& y, const Curve& curve) {
#pragma HLS inline
  for (int step = 0; step < C::STEPS; step++) {
#pragma HLS pipeline II=1 rewind style=flp
    const X in = x.read();
    Y out;
    for (int i = 0; i < Y::LANES; i++) out.lane[i] = exp2<typename Y::Element>(in.lane[i], curve);
    y.write(out);
  }
}

}  // namespace fl
