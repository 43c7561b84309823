// Follows what held a step up, back through one frame, and jumps where the frame did.
#pragma once
#include "graph.hpp"

struct Event {
  Int process, step;
  bool operator==(Event other) const { return process == other.process && step == other.step; }
};

class CriticalPath {
  // Where the path was in one of the repeats around it. If it comes to the same step of an earlier
  // period, it goes on like that to the repeat's start. The mark moves on as in Brent's method.
  struct Mark {
    Int jump, periods_in;  // where the path is now
    Int process, phase, marked_periods_in;
    Int age, lifetime;
  };

  Mark marks[Loops::LIMIT];
  int depth = 0;

 public:
  // Moves `event` back to the step of an earlier frame that it descends from, and gives the arc from
  // that step. Gives null if it descends from none. `passed(arc)` is called for each arc on the way.
  template <class Passed>
  const Arc *follow(Event &event, const Timeline *timelines, const Process *processes,
                    const Arc *arcs, Passed passed) {
    while (event.step >= 0) {
      const Timeline &timeline = timelines[event.process];
      const Run run = timeline.run_at(event.step);
      if (run.arc == NO_ARC) {
        event.step = run.begin - 1;
        continue;
      }
      const Int step = earliest_alike(timeline, {event.process, run.begin});
      const Arc &arc = arcs[run.arc];
      const Int entry = min(arc.effect->below(step + arc.effect_base + 1), arc.end) - 1;
      event = {arc.source - processes, arc.cause->at(entry)};
      passed(run.arc);
      if (arc.frames) return &arc;
    }
    return nullptr;
  }

 private:
  // The earliest step, in the same phase of a repeat, that the path is known to come to.
  Int earliest_alike(const Timeline &timeline, Event event) {
    int level = 0;
    Int skipped = 0, original = event.step;
    timeline.run_at(event.step, [&](const Piece &repeat, Int periods_in) {
      if (skipped || level == Loops::LIMIT) return;
      Mark &mark = marks[level++];
      const Int phase = original - repeat.begin - periods_in * repeat.period;
      original -= (periods_in + 1) * repeat.period;
      const bool is_new = level > depth || mark.jump != repeat.cause;
      if (is_new || mark.periods_in != periods_in) depth = level;  // the inner marks are void
      if (!is_new && mark.process == event.process && mark.phase == phase) {
        const Int remaining = periods_in % (mark.marked_periods_in - periods_in);
        skipped = (periods_in - remaining) * repeat.period;
        periods_in = remaining;
        depth = level;
      }
      if (is_new || ++mark.age == mark.lifetime)
        mark = {repeat.cause, 0, event.process, phase, periods_in, 0, is_new ? 2 : 2 * mark.lifetime};
      mark.periods_in = periods_in;
    });
    depth = level;
    return event.step - skipped;
  }
};
