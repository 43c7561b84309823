// Runs one frame through the event graph, and jumps over whatever repeats.
//
// A process runs until it waits for a step that has not happened, and then runs that step's process
// for as long as it can go. Every so often it guesses a group that repeats (period.hpp), and
// simulates one period of it. That period goes on repeating exactly for as long as, for each arc:
//
// 1. the steps at both its ends repeat;
// 2. the times of its source repeat: by induction, if the source is in the group;
// 3. those times either keep pace with the target's, or never hold it up.
//
// The one period is itself simulated in this way, so beats, pixels and rows all go in jumps.
#pragma once
#include "period.hpp"

// Events of one process before it first looks for a group, and the most between two looks.
constexpr Int FIRST_PATIENCE = 12, MOST_PATIENCE = 256;
// Credits make times repeat only every few beats. The shortest period is stretched to cover that.
constexpr Int SHORT_PERIOD_EVENTS = 12;

class Frame {
  // A member and an arc, as they were before the period that is simulated.
  struct ProcessStart {
    Int step, offset, limit;
  };
  struct ArcStart {
    Int taken, slack;
    Int drift;  // once the period is known: how much the slack falls in each further one
  };

  Vector<Member> members;
  Vector<ProcessStart> process_starts;
  Vector<ArcStart> arc_starts;
  Int jumps;

 public:
  const Arc *first_arc;

  void release() {
    members.release();
    process_starts.release();
    arc_starts.release();
  }

  // Runs a process up to its limit, or until it waits for a step that cannot happen yet.
  void run(Process &process) {
    process.is_busy = true;
    for (Int patience = FIRST_PATIENCE, events = 0; take_event(process);) {
      if (++events < patience) continue;
      events = 0;
      patience = fast_forward(process) ? FIRST_PATIENCE : min(2 * patience, MOST_PATIENCE);
    }
    process.is_busy = false;
  }

 private:
  // Goes on to the next step that waits, and takes it. False at the limit, or if it is stuck.
  bool take_event(Process &process) {
    Int step = process.limit;
    for (const Arc &arc : process) step = min(step, arc.step);
    process.timeline.known = step;
    if (step == process.limit) return false;
    Int offset = process.offset;
    const Arc *binding = nullptr;
    for (Arc &arc : process) {
      if (arc.step != step) continue;
      if (!arc.is_ready() && !arc.source->is_busy) run(*arc.source);
      if (!arc.is_ready()) return false;
      if (arc.bound() > offset) offset = arc.bound(), binding = &arc;
    }
    if (binding) process.timeline.add({step, offset, 0, binding - first_arc});
    for (Arc &arc : process) {
      if (arc.step != step) continue;
      arc.slack = min(arc.slack, offset - arc.bound());
      arc.advance();
    }
    process.offset = offset;
    process.timeline.known = step + 1;
    return true;
  }

  // Simulates period after period until one is found to repeat. False if none is.
  bool fast_forward(Process &process) {
    Group group = find_group(members, process);
    if (!group.periods) return false;
    const bool is_short = group.events < SHORT_PERIOD_EVENTS * (members.size - group.first);
    const Int unit = is_short && group.periods > 3 * SHORT_PERIOD_EVENTS ? SHORT_PERIOD_EVENTS : 1;
    process.is_busy = false;
    Int repeats = 0;
    // Times may settle late, or repeat only every few periods, so the attempts grow longer.
    for (Int attempt = 1; repeats == 0; attempt++) {
      const Int stretch = unit * max(attempt / 2, 1);
      if (group.periods < 2 * stretch) break;
      group.periods -= stretch;
      repeats = simulate_and_jump(group.first, stretch);
    }
    process.is_busy = true;
    members.size = group.first;
    return repeats > 0;
  }

  // Takes `stretch` of the members' periods as one. Returns how many more it jumped over, or -1
  // if the members could not all get through the one.
  Int simulate_and_jump(Int first, Int stretch) {
    const Int count = members.size - first;
    const Int first_start = process_starts.size, first_arc_start = arc_starts.size;
    for (Int n = 0; n < count; n++) {
      Process &process = *members[first + n].process;
      process_starts.push({process.next_step(), process.offset, process.limit});
      process.limit = min(process.limit, process.next_step() + stretch * members[first + n].period);
      for (Arc &arc : process) {
        arc_starts.push({arc.taken, arc.slack, 0});
        arc.slack = NEVER;
      }
    }
    for (Int n = 0; n < count; n++) run(*members[first + n].process);

    const Member *group = &members[first];
    const ProcessStart *starts = &process_starts[first_start];
    Int repeats = NEVER;
    for (Int n = 0; n < count; n++) {
      Process &process = *group[n].process;
      process.period = stretch * group[n].period;
      process.limit = starts[n].limit;
      const bool is_through = process.next_step() == starts[n].step + process.period;
      repeats = min(repeats, is_through ? (process.limit - process.next_step()) / process.period : -1);
    }
    ArcStart *arc_start = arc_starts.begin() + first_arc_start;
    for (Int n = 0; n < count; n++) {
      const Int rise = group[n].process->offset - starts[n].offset;
      for (Arc &arc : *group[n].process) {
        if (repeats > 0) repeats = min(repeats, repeats_of(arc, *arc_start, rise, repeats));
        arc_start++;
      }
    }
    arc_start = arc_starts.begin() + first_arc_start;
    jumps++;
    for (Int n = 0; n < count; n++) {
      Process &process = *group[n].process;
      if (repeats > 0) jump(process, process.offset - starts[n].offset, arc_start, repeats);
      for (Arc &arc : process) arc.slack = min(arc.slack, arc_start++->slack);
      process.period = 0;
    }
    process_starts.size = first_start;
    arc_starts.size = first_arc_start;
    return repeats;
  }

  // For how many more periods an arc is sure to do as it did in the last, in which its target's
  // offset rose by `rise`. These are the three conditions above.
  static Int repeats_of(const Arc &arc, ArcStart &start, Int rise, Int wanted) {
    const Int period = arc.target->period, entries = arc.taken - start.taken;
    if (!entries) return (arc.step - arc.target->next_step()) / period;

    const Loop effect = loop_of(*arc.effect, start.taken, entries);
    const Loop cause = loop_of(*arc.cause, start.taken, entries);
    const Int end = min(arc.end, min(effect.end, cause.end));
    if (effect.stride != period || end < arc.taken + entries) return 0;
    Int repeats = min(wanted, (end - arc.taken) / entries);
    // What follows the loop may begin within the last period.
    const Int following = arc.taken + repeats * entries;
    const Int landing = arc.target->next_step() + repeats * period;
    if (following < arc.end && arc.effect->at(following) - arc.effect_base < landing) repeats--;

    const Timeline &times = *arc.times;
    const Int first_read = arc.cause->at(start.taken), last_read = arc.cause->at(arc.taken - 1);
    Int source_rise = 0;
    if (cause.stride) {
      const bool moves_along = !arc.frames && arc.source->period == cause.stride;
      const Int last_with_successor = times.known - 1 - cause.stride;
      if (first_read > last_with_successor && !moves_along) return 0;
      const Int from = min(first_read, last_with_successor);
      source_rise = times.offset_at(from + cause.stride) - (from < 0 ? 0 : times.offset_at(from));
      const Int last_needed = min(last_read + (repeats - 1) * cause.stride, last_with_successor);
      const Int periodic_until = first_read + agreement(times, first_read, times,
          first_read + cause.stride, source_rise, max(last_needed + 1 - first_read, 0));
      if (!moves_along || periodic_until <= last_with_successor)
        repeats = min(repeats, (periodic_until - 1 - last_read + cause.stride) / cause.stride);
    }

    start.drift = (cause.stride + source_rise) - (period + rise);
    if (start.drift && !arc.slack) return 0;
    return max(start.drift > 0 ? min(repeats, (arc.slack - 1) / start.drift) : repeats, 0);
  }

  // The longest loop around `entry` that repeats every `entries` entries, with its stride for that.
  static Loop loop_of(const Steps &steps, Int entry, Int entries) {
    const Loops loops = steps.loops_at(entry);
    for (int n = 0; n < loops.depth; n++) {
      const Loop &loop = loops.loop[n];
      if (entries % loop.entries == 0)
        return {entries, entries / loop.entries * loop.stride, loop.end};
    }
    return {entries, 0, entry};
  }

  void jump(Process &process, Int rise, const ArcStart *start, Int repeats) const {
    Timeline &timeline = process.timeline;
    if (rise) timeline.add({timeline.known, rise, process.period, jumps});
    timeline.known += repeats * process.period;
    process.offset += repeats * rise;
    if (rise) timeline.add({timeline.known, process.offset, 0, NO_ARC});
    for (Arc &arc : process) {
      if (arc.taken > start->taken) arc.seek(arc.taken + repeats * (arc.taken - start->taken));
      arc.slack -= repeats * max(start++->drift, 0);
    }
  }
};
