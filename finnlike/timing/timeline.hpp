// When each step of a process happened, with what repeats held only once.
#pragma once
#include "vector.hpp"

constexpr Int NO_ARC = -1;

// The steps from `begin` until the next piece. Step s happens on clock cycle s + offset.
//
// In a *run*, all steps have one offset. A *repeat* goes on as the `period` steps before it did,
// with offsets that are higher by `offset` in each period.
struct Piece {
  Int begin, offset;
  Int period;  // 0 for a run
  // For a run: the arc that held up its first step, or NO_ARC. For a repeat: the number of the
  // jump that made it, which the repeats of other processes share.
  Int cause;
};

// The run that a step is in, or is a repeat of, as far as it reaches around that step.
struct Run {
  Int begin, end, offset;
  Int arc;  // what held up step `begin`, or NO_ARC
};

struct Timeline {
  Vector<Piece> pieces;
  Int known;  // how many steps have happened

  void add(const Piece &piece) {
    if (pieces.size && pieces.back().begin == piece.begin) pieces.size--;
    pieces.push(piece);
  }

  // The piece that holds a step, which is before piece `before`. Most are sought near the end.
  Int find(Int step, Int before) const {
    Int reach = 1;
    for (; reach < before && pieces[before - reach].begin > step; reach *= 4) continue;
    return last_reached(max(before - reach, 0), before - reach / 4,
                        [&](Int n) { return pieces[n].begin <= step; });
  }

  Int end_of(Int piece) const { return piece + 1 < pieces.size ? pieces[piece + 1].begin : known; }

  // Calls `visit(repeat, how many whole periods into it)` on the way, outermost first.
  template <class Visit> Run run_at(Int step, Visit visit) const {
    Int steps_back = 0, rise = 0, earliest = 0, latest = known;
    for (Int number = pieces.size;;) {
      number = find(step - steps_back, number);
      const Piece &piece = pieces[number];
      const Int begin = piece.begin + steps_back;
      latest = min(latest, end_of(number) + steps_back);
      if (!piece.period)
        return {max(begin, earliest), latest, piece.offset + rise,
                begin < earliest ? NO_ARC : piece.cause};
      const Int periods = (step - begin) / piece.period;
      visit(piece, periods);
      earliest = max(earliest, begin + periods * piece.period);
      steps_back += (periods + 1) * piece.period;
      rise += (periods + 1) * piece.offset;
      latest = min(latest, piece.begin + steps_back);
    }
  }

  Run run_at(Int step) const { return run_at(step, [](const Piece &, Int) {}); }
  Int offset_at(Int step) const { return run_at(step).offset; }
};

// For how many steps, up to `length`, the offsets of `b` from `b_step` on lie `rise` above those of
// `a` from `a_step` on.
inline Int agreement(const Timeline &a, Int a_step, const Timeline &b, Int b_step, Int rise,
                     Int length) {
  for (Int agreed = 0; agreed < length;) {
    const Int x_step = a_step + agreed, y_step = b_step + agreed;
    const Int x_number = a.find(x_step, a.pieces.size), y_number = b.find(y_step, b.pieces.size);
    const Piece &x = a.pieces[x_number], &y = b.pieces[y_number];
    Int span = min(length - agreed, min(a.end_of(x_number) - x_step, b.end_of(y_number) - y_step));
    // Two periodic sequences that agree for this long agree for ever (Fine and Wilf).
    const Int x_period = max(x.period, 1), y_period = max(y.period, 1);
    const Int decisive = x_period + y_period - gcd(x_period, y_period) + 1;
    Int same;
    if (!x.period && !y.period) {
      same = y.offset - x.offset == rise ? span : 0;
    } else if (span > decisive) {
      same = agreement(a, x_step, b, y_step, rise, decisive);
      if (same == decisive) same = span;
    } else if (x.period >= y.period) {
      const Int back = (x_step - x.begin) / x.period + 1, original = x_step - back * x.period;
      span = min(span, x.begin - original);
      same = agreement(a, original, b, y_step, rise + back * x.offset, span);
    } else {
      span = min(span, y.period - (y_step - y.begin) % y.period);
      same = agreement(b, y_step, a, x_step, -rise, span);
    }
    agreed += same;
    if (same < span) return agreed;
  }
  return length;
}
