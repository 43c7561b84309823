// The timed event graph, as a frame is being run through it. events.py gives the model.
#pragma once
#include "steps.hpp"
#include "timeline.hpp"

// A row of events.py's table. For each entry from `begin` up to `end`: step `effect[entry] -
// effect_base` of the target comes `cycles` after step `cause[entry]` of the source, `frames` back.
struct Stretch {
  const Steps *cause, *effect;
  Int begin, end, effect_base, frames, cycles;
};

struct Process;

struct Arc : Stretch {
  Process *source, *target;
  const Timeline *times;  // the source's: of this frame, or of the last for an arc that looks back
  Int delay;              // `cycles`, less a period for each frame

  Int taken;        // the entries before this one are met
  Int step;         // the target's step that waits next, or NEVER
  Cursor awaited;   // the source's step that it waits for: the last, if it has several entries
  Cursor upcoming;  // the first entry of `effect` beyond that step
  Run known;        // the source's run that was last read
  Int slack;        // the least by which any step has come later than this arc required

  void seek(Int entry) {
    upcoming.seek(entry);
    awaited.seek(entry);
    settle();
  }

  void advance() {
    awaited.advance();
    settle();
  }

  bool is_ready() const { return awaited.number < times->known; }

  // The least offset that the arc allows its step.
  Int bound() {
    if (awaited.number >= known.end) known = times->run_at(awaited.number);
    return known.offset + awaited.number + delay - step;
  }

 private:
  void settle() {
    const Int number = upcoming.number;
    taken = upcoming.entry;
    step = number == NEVER ? NEVER : number - effect_base;
    if (number == NEVER) return;
    for (upcoming.advance(); upcoming.number == number; upcoming.advance()) awaited.advance();
  }
};

struct Process {
  Int steps;
  Arc *arcs, *arcs_end;  // into it
  Timeline timeline;
  Int offset;   // of its latest step
  Int limit;    // the step at which it stops for now
  bool is_busy;  // whether it is waiting for others to run, and so cannot be run by them
  Int period;   // while a jump is planned or made: its steps in each period, or 0 if it stays out

  Arc *begin() const { return arcs; }
  Arc *end() const { return arcs_end; }
  Int next_step() const { return timeline.known; }
};
