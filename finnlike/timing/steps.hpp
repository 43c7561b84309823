// Rising step numbers as nested repeats: the reading side of dataflow/steps.py.
#pragma once
#include "vector.hpp"

// A stretch of a sequence that lasts until entry `end`. Each entry is `stride` above that
// `entries` back.
struct Loop {
  Int entries, stride, end;
};

// The loops around one entry, outermost first. Any beyond the limit only go unexploited.
struct Loops {
  static constexpr int LIMIT = 12;
  Loop loop[LIMIT];
  int depth = 0;
};

// A row of `Steps.table`. A sequence's parts are consecutive later rows.
struct Steps {
  Int begin;  // its first entry, within a pass of the sequence that it is a part of
  Int count, start, stride, entries_per_pass, last;
  Int rows_to_parts, parts;

  const Steps *first_part() const { return this + rows_to_parts; }

  // The number at an entry, and the loop of single entries that it is in.
  Int at(Int entry, Loop *innermost = nullptr, Loops *loops = nullptr) const {
    Int number = 0, within = entry;
    for (const Steps *steps = this;;) {
      const Loop loop{steps->entries_per_pass, steps->stride,
                      entry - within + steps->count * steps->entries_per_pass};
      if (loops && steps->count > 1 && loops->depth < Loops::LIMIT)
        loops->loop[loops->depth++] = loop;
      if (!steps->parts) {
        if (innermost) *innermost = loop;
        return number + steps->start + within * steps->stride;
      }
      const Int passes = within < loop.entries ? 0 : within / loop.entries;
      number += steps->start + passes * steps->stride;
      within -= passes * loop.entries;
      const Steps *parts = steps->first_part();
      steps = parts + last_reached(0, steps->parts, [&](Int n) { return parts[n].begin <= within; });
      within -= steps->begin;
    }
  }

  Loops loops_at(Int entry) const {
    Loops loops;
    at(entry, nullptr, &loops);
    return loops;
  }

  // How many entries are less than `number`.
  Int below(Int number) const {
    if (number > last) return count * entries_per_pass;
    const Int first_pass_ends = last - (count - 1) * stride;
    const Int passes = number > first_pass_ends ? (number - first_pass_ends - 1) / stride + 1 : 0;
    if (!parts) return passes;
    number -= start + passes * stride;
    const Steps *part = first_part();
    part += last_reached(0, parts, [&](Int n) { return part[n - 1].last < number; });
    return passes * entries_per_pass + part->begin + part->below(number);
  }
};

// Reads a sequence in order, up to entry `end`. From there on, the number is NEVER.
struct Cursor {
  const Steps *steps;
  Int end, entry, number;
  Loop run;

  void seek(Int to) {
    entry = to;
    number = entry < end ? steps->at(entry, &run) : NEVER;
    run.end = min(run.end, end);
  }

  void advance() {
    if (++entry < run.end) number += run.stride;
    else seek(entry);
  }
};
