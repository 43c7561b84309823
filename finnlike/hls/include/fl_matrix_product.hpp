// The product of two streams: fl_matrix_vector.hpp, with weights that arrive on `b`.
//
// Token t of a matrix goes to bank t % BANKS of one half of `buffer`, while the other half is read
// by LOOPS strided loops. COUNTS has those, and then the matrices of a frame. With SUMS_FEATURES a
// bank holds a result's SIMD weights, and else an operand's PE weights. `b` is polled, and the
// writer keeps its state between calls, so that the next frame flows in while this one is finished.
#pragma once

#include "fl_matrix_batches.hpp"

namespace fl {

template <class C, class A, class B, class Y, class Replay, int BANKS>
void matrix_product(hls::stream<A>& a, hls::stream<B>& b, hls::stream<Y>& y, Replay& replay,
                    B (&buffer)[BANKS][2 * C::WORDS]) {
#pragma HLS inline
  using Sum = typename Y::Element;
  static Rewind<2 * C::WORDS, C::TOKEN_BEATS, BANKS, C::TOKENS> writer;
  static Counter<C::WORDS / C::TOKEN_BEATS> tokens;
  static Counter<2> half;
  static Index<3> full_halves = 0;
#pragma HLS reset variable=writer
#pragma HLS reset variable=tokens
#pragma HLS reset variable=half
#pragma HLS reset variable=full_halves
  Loops<typename C::COUNTS> loops;
  Counter<C::BEATS> beat;
  Counter<C::PASSES> pass;
  Sum sums[Y::LANES];
#pragma HLS array_partition variable=sums complete

  for (bool done = false; !done;) {
#pragma HLS pipeline II=1 style=flp
#pragma HLS loop_tripcount min=C::LEAST_STEPS max=C::MOST_STEPS
#pragma HLS dependence variable=buffer intra false
    const bool multiplies = full_halves != 0;
    B stored;
    const bool takes = full_halves != 2 && b.read_nb(stored);
    expect_progress(multiplies || takes);

    if (multiplies) {
      const A in = pass.first() ? a.read() : replay[0][beat.value()];
      if (pass.first() && C::PASSES > 1) replay[0][beat.value()] = in;
      int address = half.value() * C::WORDS;
      for (int loop = 0; loop < C::LOOPS; loop++)
        address += loops.index(loop) * C::STRIDES::at(loop);

      Y out;
      for (int r = 0; r < Y::LANES; r++) {
        const int way = r / C::PE, result = r % C::PE;
        Sum dot = beat.first() ? Sum(0) : sums[r];
        for (int s = 0; s < C::SIMD; s++) {
          const int operand = way * C::SIMD + s;
          const auto w = C::SUMS_FEATURES ? buffer[result][address].lane[operand]
                                          : buffer[s][address].lane[r];
          const bool spare = s >= C::LAST_LANES && beat.last();
          if (!spare) dot += Multiplier<C::DSP>::template product<Sum>(in.lane[operand], w);
        }
        out.lane[r] = sums[r] = dot;
      }
      if (beat.step()) {
        y.write(out);
        pass.step();
      }

      const int ended = loops.step();
      if (ended >= C::LOOPS) {
        half.step();
        full_halves = full_halves - 1;
      }
      done = ended > C::LOOPS;
    }

    if (takes) {
      buffer[writer.round.value()][writer.address.value()] = stored;
      if (writer.step() && tokens.step()) full_halves = full_halves + 1;
    }
  }
}

}  // namespace fl
