// clamp(round((x * factor + bias) >> SHIFT), LOW, HIGH), with a factor and a bias per channel.
//
// Every rounding mode is a floor, less one in some cases: bit {positive, odd, tie} of DECREMENT
// says in which. A tie has no remainder above its low GUARD_BITS. The biases are those that the
// RTL stores, which lack HALF_DIVISOR where its shift is writable. Each product loses its low
// DROPPED_BITS before the bias is added.
#pragma once

#include "fl_core.hpp"

namespace fl {

// A sum, shifted, rounded and clamped.
template <class C>
long long rounded(long long sum) {
#pragma HLS inline
  const long long floor = sum >> C::SHIFT;
  const unsigned long long remainder = sum & ((1ULL << C::SHIFT) - 1);
  const bool tie = C::SHIFT > C::GUARD_BITS && (remainder >> C::GUARD_BITS) == 0;
  const int rule_bit = 4 * (floor > 0) + 2 * (floor & 1) + tie;
  const long long level = floor - ((C::DECREMENT >> rule_bit) & 1);
  // A unary plus copies a constant, which C++14 would otherwise want to have an address.
  return level < C::LOW ? +C::LOW : level > C::HIGH ? +C::HIGH : level;
}

// Goes ROUNDS times over each run of WORDS addresses, in a ring of DEPTH.
template <int DEPTH, int WORDS, int ROUNDS>
struct Repeats {
  Counter<WORDS> word;
  Counter<ROUNDS> round;
  Counter<DEPTH / WORDS> run;

  int value() const { return run.value() * WORDS + word.value(); }
  void step() {
#pragma HLS inline
    if (word.step() && round.step()) run.step();
  }
};

template <class C, class X, class Y, class Factors, class Biases>
void requantize(hls::stream<X>& x, hls::stream<Y>& y, const Factors& factors,
                const Biases& biases) {
#pragma HLS inline
  using Sum = typename C::Sum;
  using Product = ap_int<Sum::width + C::DROPPED_BITS>;
  Repeats<C::F_DEPTH, C::F_WORDS, C::F_ROUNDS> factor_at;
  Repeats<C::B_DEPTH, C::B_WORDS, C::B_ROUNDS> bias_at;
  for (int step = 0; step < C::STEPS; step++) {
#pragma HLS pipeline II=1 rewind style=flp
    const X in = x.read();
    Y out;
    for (int i = 0; i < X::LANES; i++) {
      const auto factor = field<typename C::Factor>(factors, factor_at.value(), i);
      const auto product = Multiplier<C::DSP>::template product<Product>(in.lane[i], factor);
      Sum sum = product >> +C::DROPPED_BITS;
      sum += Sum(field<typename C::Bias>(biases, bias_at.value(), i).to_int64());
      sum += Sum(+C::HALF_DIVISOR);
      out.lane[i] = rounded<C>(sum.to_int64());
    }
    y.write(out);
    factor_at.step();
    bias_at.step();
  }
}

}  // namespace fl
