// Each element modulo a positive constant of its channel. With KEEPS_SIGN it has x's sign.
#pragma once

#include "fl_core.hpp"

namespace fl {

template <class C, class X, class Y, class Moduli>
void modulo(hls::stream<X>& x, hls::stream<Y>& y, const Moduli& moduli) {
#pragma HLS inline
  using Modulus = typename C::Modulus;
  Counter<C::FOLDS> fold;
  for (int step = 0; step < C::STEPS; step++) {
#pragma HLS pipeline II=1 rewind style=flp
    const X in = x.read();
    Y out;
    for (int i = 0; i < Y::LANES; i++) {
      const long long modulus = field<Modulus>(moduli, fold.value(), i).to_int64();
      const long long remainder = in.lane[i].to_int64() % modulus;
      out.lane[i] = remainder < 0 && !C::KEEPS_SIGN ? remainder + modulus : remainder;
    }
    y.write(out);
    fold.step();
  }
}

}  // namespace fl
