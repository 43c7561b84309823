// Guesses, from the loops of their schedules, how a group of processes is about to repeat itself.
// A poor guess only costs time: frame.hpp proves each jump before it makes it.
#pragma once
#include "graph.hpp"

// One period is simulated to learn from, so fewer than this many are not worth the attempt.
constexpr Int MIN_PERIODS = 3;
// Nor are fewer events than this: the attempt costs as much as simulating them.
constexpr Int MIN_EVENTS = 96;
// A source that is ahead by this share of the periods is read as it stands, and stays out.
constexpr Int LEAD_SHARE = 8;

struct Member {
  Process *process;
  Int period;
};

// The members are the end of a stack, from `first` on. The first is the process that was asked about.
struct Group {
  Int first, periods;
  Int events;  // in each period
};

// How an arc repeats: for `periods` periods, if the period is made `factor` times as long.
struct Repetition {
  Int factor, periods;
  Int entries, source_steps;  // in each period

  Int reach() const { return factor * periods; }
};

// The arc's shortest repetition that lasts about as long as any does, up to `wanted` periods.
inline Repetition repetition_of(const Arc &arc, Int period, Int wanted) {
  const Int gap = arc.step - arc.target->next_step();
  Repetition best{1, gap < period ? 0 : min(wanted, gap / period), 0, 0};  // by staying idle
  if (best.periods < MIN_PERIODS) best.periods = 0;
  if (2 * best.reach() >= wanted) return best;
  const Loops effects = arc.effect->loops_at(arc.taken), causes = arc.cause->loops_at(arc.taken);
  for (int e = effects.depth; e--;) {
    for (int c = causes.depth; c--;) {
      const Loop &effect = effects.loop[e], &cause = causes.loop[c];
      const Int entries_left = min(arc.end, min(effect.end, cause.end)) - arc.taken;
      if (!effect.stride || entries_left < MIN_PERIODS * max(effect.entries, cause.entries)) continue;
      const Int passes = cause.entries / gcd(effect.entries, cause.entries);
      const Int steps = passes * effect.stride, shared = gcd(steps, period);
      const Int factor = steps / shared, entries = period / shared * passes * effect.entries;
      const Int periods = min(wanted / factor, entries_left / entries);
      if (periods >= MIN_PERIODS && gap < factor * period && factor * periods > 2 * best.reach())
        best = {factor, periods, entries, entries / cause.entries * cause.stride};
      if (2 * best.reach() >= wanted) return best;
    }
  }
  return best;
}

// Gathers the processes that must move with the group's first member, and cuts its periods down to
// what they all allow. Returns the factor by which the period must grow, or 0 if none will do.
inline Int gather(Vector<Member> &members, Group &group) {
  for (Int number = group.first; number < members.size; number++) {
    const Member member = members[number];
    for (const Arc &arc : *member.process) {
      if (arc.step == NEVER) continue;
      const Repetition repetition = repetition_of(arc, member.period, group.periods);
      group.periods = repetition.periods;
      group.events += repetition.entries;
      if (!repetition.periods || repetition.factor > 1) return min(repetition.reach(), repetition.factor);
      Process &source = *arc.source;
      if (!repetition.source_steps || arc.frames || source.period == repetition.source_steps) continue;
      const Int lead = (source.next_step() - arc.awaited.number) / repetition.source_steps;
      const bool is_well_ahead = lead >= MIN_PERIODS && lead * LEAD_SHARE >= group.periods;
      if (source.is_busy || source.period || is_well_ahead) {
        group.periods = min(group.periods, lead);
      } else {
        members.push({&source, source.period = repetition.source_steps});
        group.periods = min(group.periods, (source.limit - source.next_step()) / source.period);
      }
      if (group.periods < MIN_PERIODS) return 0;
    }
  }
  return 1;
}

// The group with the longest reach that is found around a process. It has no periods if none is.
inline Group find_group(Vector<Member> &members, Process &process) {
  const Int first = members.size;
  for (Int horizon = process.limit - process.next_step(), period = 1; horizon >= MIN_PERIODS;) {
    Group group{first, horizon / period, 0};
    members.push({&process, process.period = period});
    const Int factor = gather(members, group);
    for (Int number = first; number < members.size; number++) members[number].process->period = 0;
    if (factor == 1 && group.periods * group.events >= MIN_EVENTS) return group;
    members.size = first;
    if (factor > 1) {
      period *= factor;
      horizon = period * group.periods;
    } else {  // an inner loop may do, for as long as one of these periods
      horizon = period;
      period = 1;
    }
  }
  return {first, 0, 0};
}
