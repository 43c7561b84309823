// fl_matrix_vector.hpp for PIXELS pixels that come in turn, and share each word of weights.
//
// One half of `gathered` fills with a batch while the other is multiplied. The results wait in
// `landed`, from which one pixel after another is sent. An input beat holds SLICES sets. The input
// is polled, and all state is kept between calls, so the next frame flows in while this one ends.
#pragma once

#include "fl_matrix_vector.hpp"

namespace fl {

// Goes ROUNDS times over a block of WORDS addresses of a ring, and then on to the next block. Every
// PERIOD-th round ends its block, even if that has had fewer.
template <int DEPTH, int WORDS, int ROUNDS, int PERIOD = ROUNDS>
struct Rewind {
  Counter<DEPTH> address, start;
  Counter<WORDS> word;
  Counter<ROUNDS> round;
  Counter<PERIOD> period;

  bool last_round() const { return round.last() || period.last(); }

  // Whether it left a block.
  bool step() {
#pragma HLS inline
    address.step();
    if (!word.step()) return false;
    const bool leaves = last_round();
    if (leaves) start = address;
    address = start;
    round.state = leaves ? 0 : round.value() + 1;
    period.step();
    return leaves;
  }
};

template <class C>
struct BatchState {
  static constexpr int VECTORS = C::SETS / C::SLICES;
  static constexpr int BEATS_IN = VECTORS * C::BEATS, BEATS_OUT = C::SETS * C::PASSES;
  Rewind<2 * BEATS_IN, BEATS_IN, C::PIXELS, C::FRAME_PIXELS> gatherer;
  Rewind<2 * BEATS_IN, C::BEATS, C::PASSES * C::SLICES> reader;
  Rewind<C::PLACES, BEATS_OUT, C::PIXELS, C::FRAME_PIXELS> sender;
  Counter<C::BEATS * BEATS_OUT> tile;
  Counter<C::SPAN> span;
  Counter<C::FOLDS> fold;
  Counter<C::PLACES> place;
  Index<3> full_halves = 0;
  Index<C::PLACES + 1> held = 0, unread = 0;  // words of `landed`
};

template <class C, class X, class Y, class Gathered, class Landed, class Weights, class... Tables>
void matrix_batches(hls::stream<X>& x, hls::stream<Y>& y, Gathered& gathered, Landed& landed,
                    const Weights& weights, const Tables&... tables) {
#pragma HLS inline
  using Sum = typename C::Sum;
  static BatchState<C> at;
  static Sum sums[C::PIXELS][Y::LANES];
#pragma HLS reset variable=at
#pragma HLS array_partition variable=sums complete dim=0

  for (bool done = false; !done;) {
#pragma HLS pipeline II=1 style=flp
#pragma HLS loop_tripcount min=C::STEPS max=C::MOST_STEPS
#pragma HLS dependence variable=gathered intra false
#pragma HLS dependence variable=landed intra false
    const bool ends_sums = at.reader.word.last();
    const bool sends = !at.sender.round.first() || at.unread != 0;
    const bool multiplies = at.full_halves != 0 && (!ends_sums || at.held != C::PLACES);
    X in;
    const bool takes = at.full_halves != 2 && x.read_nb(in);
    expect_progress(sends || multiplies || takes);

    if (sends) {
      y.write(landed[at.sender.round.value()][at.sender.address.value()]);
      if (at.sender.round.first()) at.unread = at.unread - 1;
      if (at.sender.last_round()) at.held = at.held - 1;
      done = at.sender.word.last() && at.sender.period.last();
      at.sender.step();
    }

    if (multiplies) {
      const int first_vector = C::SLICES > 1 ? at.reader.round.value() * C::WAYS : 0;
      for (int p = 0; p < C::PIXELS; p++) {
        const X operands = gathered[p][at.reader.address.value()];
        Y out;
        for (int r = 0; r < Y::LANES; r++) {
          Sum dot = dot_product<C>(operands, first_vector + r / C::PE, weights, at.tile.value(), r,
                                   at.span.last());
          if (!at.reader.word.first()) dot += sums[p][r];
          sums[p][r] = dot;
          if (ends_sums)
            out.lane[r] = threshold<C>(dot, p * Y::LANES + r, at.fold.value(), tables...);
        }
        if (ends_sums) landed[p][at.place.value()] = out;
      }
      if (ends_sums) {
        at.place.step();
        at.fold.step();
        at.held = at.held + 1;
        at.unread = at.unread + 1;
      }
      at.span.step();
      at.reader.step();
      if (at.tile.step()) at.full_halves = at.full_halves - 1;
    }

    if (takes) {
      // A short batch has copies of its last pixel.
      for (int p = 0; p < C::PIXELS; p++)
        if (p >= at.gatherer.round.value()) gathered[p][at.gatherer.address.value()] = in;
      if (at.gatherer.step()) at.full_halves = at.full_halves + 1;
    }
  }
}

}  // namespace fl
