// Divides each row by its spread: LayerNorm if CENTRED, else RMSNorm. The arithmetic is that of
// layers/parts/row_scale.py.
//
// Each step may give a beat of one row and take a beat of the next. The input is polled, and the
// state is kept between calls, so that the next frame flows in while this one is finished.
#pragma once

#include "fl_rows.hpp"

namespace fl {

// Without its low DROP bits, and odd if any of those was set.
template <class Y, int DROP, int BITS>
Y to_odd(const ap_int<BITS>& x) {
#pragma HLS inline
  const ap_int<BITS> kept = x >> DROP, restored = kept << DROP;
  Y y = kept;
  if (restored != x) y[0] = 1;
  return y;
}

// 1 / sqrt(spread + epsilon), as a mantissa and a shift. See fl_inverse_root.sv.
template <class C>
struct InverseRoot {
  static constexpr int BITS = C::MANTISSA_BITS, RADICAND_BITS = C::SPREAD_BITS + C::EPSILON_BITS;
  ap_uint<BITS> mantissa = 0;
  Index<C::MOST_SHIFT + 1> shift = 0;

  void find(const ap_uint<C::SPREAD_BITS>& spread) {
#pragma HLS inline
    using Radicand = ap_uint<RADICAND_BITS>;
    Radicand radicand = Radicand(spread) << C::EPSILON_BITS;
    radicand += Radicand(+C::EPSILON) << C::EPSILON_SHIFT;
    shift = 0;
    for (int i = 0; i < C::MOST_SHIFT; i++)
      if (radicand >> (RADICAND_BITS - 2) == 0) {
        radicand <<= 2;
        shift++;
      }

    ap_uint<BITS> root = 0;
    ap_uint<BITS + 2> remainder = 0;
    for (int i = 0; i < BITS; i++) {
      remainder = remainder * 4 + ap_uint<2>(radicand >> (RADICAND_BITS - 2));
      radicand <<= 2;
      const bool fits = remainder > root * 4;
      if (fits) remainder -= root * 4 + 1;
      root = root * 2 + fits;
    }
    // With no spread, the mantissa only multiplies zeros.
    mantissa = root == 0 ? 0 : (1LL << (2 * BITS - 2)) / root.to_int64();
  }
};

template <class C, class X, class Y, int DEPTH>
void normalize(hls::stream<X>& x, hls::stream<Y>& y, X (&beats)[1][DEPTH]) {
#pragma HLS inline
  using Sum = ap_int<X::Element::width + index_bits(C::LENGTH) + 1>;
  using Spread = ap_uint<C::SPREAD_BITS>;  // its terms wrap, since only the whole has to fit
  using Shifted = ap_int<C::OPERAND_BITS + C::OPERAND_DROP>;
  using Operand = ap_int<C::OPERAND_BITS>;
  using Product = ap_int<C::OPERAND_BITS + C::MANTISSA_BITS>;
  constexpr int WEIGHT = C::CENTRED ? C::LENGTH : 1;
  struct Summary {
    Sum sum = 0;
    InverseRoot<C> factor;
  };
  static TwoRows<Summary, DEPTH / 2> rows;
  static Summary incoming;
  static Spread squares;
#pragma HLS reset variable=rows
  Counter<C::LEAST_STEPS> given;

  for (bool done = false; !done;) {
#pragma HLS pipeline II=1 style=flp
#pragma HLS loop_tripcount min=C::LEAST_STEPS max=C::MOST_STEPS
#pragma HLS dependence variable=beats intra false
    X in;
    const bool gives = rows.is_ready();
    const bool takes = rows.has_room() && x.read_nb(in);
    expect_progress(gives || takes);

    if (gives) {
      const X stored = beats[0][rows.reader.address()];
      const Summary row = rows.summary();
      Y out;
      for (int i = 0; i < Y::LANES; i++) {
        const Shifted deviation = stored.lane[i] * WEIGHT - row.sum;
        const Shifted shifted = deviation << row.factor.shift.to_int();
        const Operand operand = to_odd<Operand, C::OPERAND_DROP>(shifted);
        const Product product =
            Multiplier<C::DSP>::template product<Product>(operand, row.factor.mantissa);
        out.lane[i] = to_odd<typename Y::Element, C::Y_DROP>(product);
      }
      y.write(out);
      rows.read();
      done = given.step();
    }
    if (takes) {
      if (rows.writer.beat.first()) {
        incoming.sum = 0;
        squares = 0;
      }
      for (int i = 0; i < X::LANES; i++)
        if (rows.writer.beat.value() * X::LANES + i < C::LENGTH) {
          if (C::CENTRED) incoming.sum += in.lane[i];
          squares += Spread(in.lane[i] * in.lane[i]);
        }
      if (rows.writer.beat.last())
        incoming.factor.find(Spread(squares * WEIGHT) - Spread(incoming.sum * incoming.sum));
      beats[0][rows.writer.address()] = in;
      rows.wrote(incoming);
    }
  }
}

}  // namespace fl
