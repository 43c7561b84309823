// Bellman-Ford on the timed event graph. events.py gives the model and solver.py the method.
// slow_solver.py is the same in Python with no jumps, and must find the same times and cycle.
#include "critical_path.hpp"
#include "frame.hpp"

// A row of solver.py's arc table. The arcs into each process follow those into the one before.
struct ArcRow {
  Int source, target;
  Stretch stretch;
};

// What keeps the period from being held, if anything does. A deadlock has arcs and no frames.
struct Cycle {
  Int delay, frames;
};

struct Solver {
  Vector<Process> processes;
  Vector<Arc> arcs;
  Vector<Timeline> timelines;  // those of all the processes, for one pass after another
  Frame frame;
  Int period;
  bool *is_critical;  // for each arc

  // A step on the way back to a critical cycle, and the length of the way until there.
  struct Visit {
    Event event;
    Int arcs_passed, excess, frames;
  };
  Vector<Visit> visits;
  Vector<Int> arcs_passed;

  Int passes() const { return timelines.size / processes.size; }
  const Timeline *of_pass(Int pass) const { return &timelines[pass * processes.size]; }
  Int offset(Int pass, Event event) const { return of_pass(pass)[event.process].offset_at(event.step); }

  void load(const Int *steps, Int count, const ArcRow *rows, Int arc_count) {
    for (Int n = 0; n < count; n++) processes.push({steps[n]});
    for (Int n = 0; n < arc_count; n++) {
      const ArcRow &row = rows[n];
      const Int delay = row.stretch.cycles - row.stretch.frames * period;
      arcs.push({row.stretch, &processes[row.source], &processes[row.target], nullptr, delay});
    }
    for (Arc &arc : arcs) {
      if (!arc.target->arcs) arc.target->arcs = &arc;
      arc.target->arcs_end = &arc + 1;
    }
    frame.first_arc = arcs.begin();
  }

  // Runs a frame after the last pass's, or first of all. False on a deadlock, with its arcs marked.
  bool run_pass() {
    for (Process &process : processes) {
      process.timeline.add({0, 0, 0, NO_ARC});
      process.offset = 0;
      process.limit = process.steps;
    }
    for (Arc &arc : arcs) {
      const bool has_source = !arc.frames || passes();
      arc.times = &arc.source->timeline;
      if (arc.frames && has_source) arc.times = of_pass(passes() - 1) + (arc.source - processes.begin());
      arc.awaited = {arc.cause, arc.end};
      arc.upcoming = {arc.effect, arc.end};
      arc.known = {};
      arc.seek(has_source ? arc.begin : arc.end);
    }
    for (Int n = processes.size; n--;) frame.run(processes[n]);
    for (const Process &process : processes) {
      if (process.next_step() == process.steps) continue;
      mark_deadlock(&process);
      return false;
    }
    for (Process &process : processes) {
      timelines.push(process.timeline);
      process.timeline = {};
    }
    return true;
  }

  // A stuck process waits for another. As many waits on as there are processes, they go round.
  void mark_deadlock(const Process *process) const {
    for (Int waits = 0; waits < 2 * processes.size; waits++) {
      const Arc *arc = process->begin();
      while (arc->step != process->next_step() || arc->is_ready()) arc++;
      if (waits >= processes.size) is_critical[arc - arcs.begin()] = true;
      process = arc->source;
    }
  }

  // A step that the next frame waits for and that the last pass raised. False if there is none.
  bool find_raised(Event &raised) const {
    for (Int n = arcs.size; n--;) {
      const Arc &arc = arcs[n];
      if (!arc.frames) continue;
      const Int source = arc.source - processes.begin(), first = arc.cause->at(arc.begin);
      const Int last = arc.cause->at(arc.end - 1), length = last + 1 - first;
      const Timeline &before = of_pass(passes() - 2)[source], &now = of_pass(passes() - 1)[source];
      if (last + now.offset_at(last) + arc.delay <= 0) continue;  // over before the frame begins
      const Int unchanged = agreement(before, first, now, first, 0, length);
      raised = {source, first + unchanged};
      if (unchanged < length) return true;
    }
    return false;
  }

  // Follows what last raised each step, from frame to frame, until one comes round again.
  bool find_cycle(Event event, Cycle &cycle) {
    visits.size = arcs_passed.size = 0;
    const Int now = passes() - 1;
    for (Int excess = 0, frames = 0;;) {
      for (const Visit &visit : visits) {
        if (!(visit.event == event)) continue;
        for (Int n = visit.arcs_passed; n < arcs_passed.size; n++) is_critical[arcs_passed[n]] = true;
        cycle = {excess - visit.excess + (frames - visit.frames) * period, frames - visit.frames};
        return true;
      }
      visits.push({event, arcs_passed.size, excess, frames});
      Int pass = now;
      while (pass && offset(pass - 1, event) == offset(now, event)) pass--;
      if (!pass) return false;
      const Arc *arc = CriticalPath().follow(event, of_pass(pass), processes.begin(), arcs.begin(),
                                             [&](Int number) { arcs_passed.push(number); });
      if (!arc) return false;
      excess += offset(now, event) - offset(pass - 1, event);
      frames += arc->frames;
    }
  }

  void solve(Cycle &cycle) {
    if (!run_pass() || !period) return;
    for (Event raised; run_pass() && find_raised(raised) && !find_cycle(raised, cycle);) continue;
  }

  // Frees all but the last `kept` timelines.
  void release(Int kept) {
    const Int dropped = timelines.size - kept;
    for (Int n = 0; n < dropped; n++) timelines[n].pieces.release(), timelines[n] = {};
  }
};

extern "C" {

void release(Solver *solver) {
  solver->release(0);
  for (Process &process : solver->processes) process.timeline.pieces.release();
  solver->processes.release();
  solver->arcs.release();
  solver->timelines.release();
  solver->frame.release();
  solver->visits.release();
  solver->arcs_passed.release();
  free(solver);
}

// Finds the times, for read_times() and then release(); or else marks the arcs of a critical cycle
// and gives its length. Both results must be zero on entry. A period of 0 asks for the first frame
// alone. Returns null only for lack of memory.
Solver *solve(const Int *steps, Int count, const ArcRow *arcs, Int arc_count, Int period,
              bool *is_critical, Cycle *cycle) {
  Solver *const solver = static_cast<Solver *>(calloc(1, sizeof(Solver)));
  if (!solver) return nullptr;
  if (setjmp(out_of_memory)) {
    release(solver);
    return nullptr;
  }
  solver->period = period;
  solver->is_critical = is_critical;
  solver->load(steps, count, arcs, arc_count);
  solver->solve(*cycle);
  solver->release(count);
  return solver;
}

// Replaces each of these steps of a process by its clock cycle.
void read_times(const Solver *solver, Int process, Int *steps, Int count) {
  const Timeline &timeline = solver->of_pass(solver->passes() - 1)[process];
  Run run{};
  for (Int *step = steps; step < steps + count; step++) {
    if (*step < run.begin || *step >= run.end) run = timeline.run_at(*step);
    *step += run.offset;
  }
}
}
