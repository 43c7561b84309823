// Minus the logarithm of the Softmax of each row of COUNT scores.
//
// Three passes work on different rows in each step: one finds a maximum, one sums exponentials, and
// one adds the sum's logarithm to each score's distance from the maximum. The first polls, and all
// keep their state between calls, so that the next frame flows in while this one is finished.
#pragma once

#include "fl_exp_log.hpp"
#include "fl_rows.hpp"

namespace fl {

// The exponential of minus a distance: from a table, which is one bank, or else from a curve.
template <class Term, class Distance, class Word, int SIZE>
Term softmax_term(Distance distance, const Word (&table)[1][SIZE]) {
#pragma HLS inline
  return distance.to_int64() < SIZE ? table[0][distance.to_int64()] : 0;
}

template <class Term, class Distance, class Word, int PIECES>
Term softmax_term(Distance distance, const Word (&curve)[3][PIECES]) {
#pragma HLS inline
  return exp2<Term>(distance, curve);
}

template <class C, class X, class Y, class D, int DEPTH, class Terms, class Curve, class Octaves>
void log_softmax(hls::stream<X>& x, hls::stream<Y>& y, X (&scores)[1][DEPTH],
                 D (&distances)[1][DEPTH], const Terms& terms, const Curve& curve,
                 const Octaves& octaves) {
#pragma HLS inline
  constexpr int LANES = X::LANES, BEATS = DEPTH / 2;
  constexpr long long FARTHEST = (1LL << C::DISTANCE_BITS) - 1;
  using Score = typename X::Element;
  using Term = ap_uint<C::TERM_FRACTION + 1>;
  using Sum = ap_uint<C::TERM_FRACTION + index_bits(C::COUNT + 1)>;
  using Logarithm = ap_uint<C::LOGARITHM_BITS>;
  static TwoRows<Score, BEATS> score_rows;
  static TwoRows<Logarithm, BEATS> distance_rows;
  static Score maximum;
  static Sum sum;
#pragma HLS reset variable=score_rows
#pragma HLS reset variable=distance_rows
  Counter<C::LEAST_STEPS> given;

  for (bool done = false; !done;) {
#pragma HLS pipeline II=1 style=flp
#pragma HLS loop_tripcount min=C::LEAST_STEPS max=C::MOST_STEPS
#pragma HLS dependence variable=scores intra false
#pragma HLS dependence variable=distances intra false
    X in;
    const bool gives = distance_rows.is_ready();
    const bool sums = score_rows.is_ready() && distance_rows.has_room();
    const bool takes = score_rows.has_room() && x.read_nb(in);
    expect_progress(gives || sums || takes);

    if (gives) {
      const D beat = distances[0][distance_rows.reader.address()];
      const long long logarithm = distance_rows.summary().to_int64();
      Y out;
      for (int i = 0; i < LANES; i++)
        out.lane[i] = (beat.lane[i].to_int64() << C::Y_FRACTION) + logarithm;
      y.write(out);
      distance_rows.read();
      done = given.step();
    }
    if (sums) {
      const int first = score_rows.reader.beat.value() * LANES;
      const X beat = scores[0][score_rows.reader.address()];
      D out;
      Sum addends[LANES];
#pragma HLS array_partition variable=addends complete
      for (int i = 0; i < LANES; i++) {
        const long long distance = score_rows.summary().to_int64() - beat.lane[i].to_int64();
        out.lane[i] = distance < FARTHEST ? distance : FARTHEST;
        addends[i] = first + i < C::COUNT ? softmax_term<Term>(out.lane[i], terms).to_int64() : 0;
      }
      reduce(addends, [](Sum a, Sum b) { return Sum(a + b); });
      sum = first == 0 ? addends[0] : Sum(sum + addends[0]);
      distances[0][distance_rows.writer.address()] = out;
      distance_rows.wrote(logarithm<Logarithm, C::TERM_FRACTION>(sum, curve, octaves));
      score_rows.read();
    }
    if (takes) {
      const int first = score_rows.writer.beat.value() * LANES;
      const Score floor = C::FLOOR;
      Score candidates[LANES];
#pragma HLS array_partition variable=candidates complete
      for (int i = 0; i < LANES; i++) candidates[i] = first + i < C::COUNT ? in.lane[i] : floor;
      const auto greater = [](Score a, Score b) { return a < b ? b : a; };
      reduce(candidates, greater);
      maximum = greater(first == 0 ? floor : maximum, candidates[0]);
      scores[0][score_rows.writer.address()] = in;
      score_rows.wrote(maximum);
    }
  }
}

}  // namespace fl
