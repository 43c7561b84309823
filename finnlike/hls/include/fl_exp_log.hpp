// The exponential and the logarithm in fixed point, as the RTL's cells of the same names give them.
#pragma once

#include "fl_core.hpp"

namespace fl {

// c0 + r * (c1 + r * c2). The low 18 bits of x give r, from -1 to 1, and the rest choose the piece.
template <int BITS, class Coefficients>
ap_int<30> quadratic(ap_uint<BITS> x, const Coefficients& c) {
#pragma HLS inline
  constexpr int POINT = 17;
  const int piece = x.to_int() >> (POINT + 1);
  const long long r = x.to_int() % (2 << POINT) - (1 << POINT);
  const ap_int<25> slope = c[1][piece] + (r * c[2][piece] >> POINT);
  return c[0][piece] + (r * slope.to_int64() >> POINT);
}

// 2 ** -x, for an x with 24 bits after its point. Y has one bit before its point.
template <class Y, class X, class Curve>
Y exp2(X x, const Curve& curve) {
#pragma HLS inline
  constexpr int X_FRACTION = 24, CURVE_FRACTION = 28, MORE_BITS = Y::width - 1 - CURVE_FRACTION;
  const long long whole = x.to_int64() >> X_FRACTION;
  const long long of_fraction = quadratic<X_FRACTION>(x.to_int64(), curve).to_int64();
  const long long widened =
      of_fraction << (MORE_BITS > 0 ? MORE_BITS : 0) >> (MORE_BITS < 0 ? -MORE_BITS : 0);
  return whole < Y::width ? widened >> whole : 0;
}

// The logarithm of an x with FRACTION bits after its point: that of its octave, plus a curve's.
template <class Y, int FRACTION, class X, class Curve, class Octaves>
Y logarithm(X x, const Curve& curve, const Octaves& octaves) {
#pragma HLS inline
  constexpr int MANTISSA_BITS = 25, GUARD_BITS = 4;
  int octave = 0;
  for (int i = 1; i < X::width - FRACTION; i++)
    if (x.to_int64() >> (FRACTION + i)) octave = i;
  const long long mantissa = x.to_int64() >> (octave + FRACTION - MANTISSA_BITS);
  return (octaves[0][octave] + quadratic<MANTISSA_BITS>(mantissa, curve).to_int64()) >> GUARD_BITS;
}

}  // namespace fl
