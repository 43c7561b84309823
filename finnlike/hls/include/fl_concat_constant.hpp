// A stream joined along its last axis with constants, which come first if LEADING.
//
// If TOGETHER, each beat holds PIXELS whole pixels. Otherwise X_BEATS beats of the stream and
// C_BEATS of constants make a pixel. LOOPS strided loops name the word of `table` for each beat
// that has constants.
#pragma once

#include "fl_core.hpp"

namespace fl {

template <class C, class X, class Y, class Table>
void concat_constant(hls::stream<X>& x, hls::stream<Y>& y, const Table& table) {
#pragma HLS inline
  constexpr int X_LANE = C::TOGETHER && C::LEADING ? +C::C_LANES : 0;
  constexpr int C_LANE = C::TOGETHER && !C::LEADING ? +C::X_LANES : 0;
  constexpr int PIXEL = Y::LANES / C::PIXELS;
  Counter<C::X_BEATS + C::C_BEATS> turn;
  Loops<typename C::COUNTS> loops;
  X in;
  bool ahead = false;

  for (int step = 0; step < C::STEPS; step++) {
#pragma HLS pipeline II=1 rewind style=flp
    const bool turn_of_constants =
        C::LEADING ? turn.value() < C::C_BEATS : turn.value() >= C::X_BEATS;
    const bool has_input = C::TOGETHER || !turn_of_constants;
    const bool has_constants = C::TOGETHER || turn_of_constants;
    // The first step reads ahead, so that no constants are sent for a frame that never comes.
    if (step == 0 || (has_input && !ahead)) in = x.read();
    ahead = (step == 0 || ahead) && !has_input;

    int address = 0;
    for (int loop = 0; loop < C::LOOPS; loop++) address += loops.index(loop) * C::STRIDES::at(loop);
    Y out;
    for (int p = 0; p < C::PIXELS; p++) {
      if (has_input)
        for (int i = 0; i < C::X_LANES; i++)
          out.lane[p * PIXEL + X_LANE + i] = in.lane[p * C::X_LANES + i].to_int64();
      if (has_constants)
        for (int i = 0; i < C::C_LANES; i++)
          out.lane[p * PIXEL + C_LANE + i] =
              field<typename C::Code>(table, address, p * C::C_LANES + i).to_int64();
    }
    y.write(out);
    if (has_constants) loops.step();
    turn.step();
  }
}

}  // namespace fl
