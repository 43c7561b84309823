// An hls::stream that has a depth, between processes that all run at once and stall at random.
// C simulation proper has neither: it runs one layer after another, through endless streams.
#pragma once

#include <ucontext.h>

#include <cstdlib>
#include <cstring>
#include <deque>
#include <random>
#include <string>
#include <vector>

namespace bounded {

inline size_t setting(const char* name, size_t otherwise) {
  const char* text = std::getenv(name);
  return text ? std::atoi(text) : otherwise;
}

struct Queue;

struct Process {
  void (*body)();
  ucontext_t context;
  // What it waits for, if anything.
  const Queue* queue;
  bool writes;
};

static std::deque<Process> processes;
static Process* running;
static ucontext_t scheduler;
static std::minstd_rand dice(setting("SEED", 0) + 1);
static bool moved;

inline void yield() { swapcontext(&running->context, &scheduler); }

// Beats as bytes, so that one class serves every type of beat.
struct Queue {
  std::deque<std::string> beats;
  size_t depth = -1;
  // In sixteenths: how often the reader and the writer hold back.
  const unsigned stalls[2] = {unsigned(dice() % 3 * 7), unsigned(dice() % 3 * 7)};

  explicit Queue(const char*) {}
  void bound(size_t places) { depth = setting("DEPTH", places); }
  bool empty() const { return beats.empty(); }
  bool ready(bool writes) const { return writes ? beats.size() < depth : !empty(); }

  bool holds_back(bool writes) const {
    moved = true;  // now or soon
    return dice() % 16 < stalls[writes];
  }

  void await(bool writes) {
    if (!running) return;
    running->queue = this;
    running->writes = writes;
    while (!ready(writes) || holds_back(writes)) yield();
    running->queue = nullptr;
  }

  void put(const void* beat, size_t size) {
    await(true);
    beats.emplace_back(static_cast<const char*>(beat), size);
  }

  void take(void* beat) {
    std::memcpy(beat, beats.front().data(), beats.front().size());
    beats.pop_front();
  }

  bool poll(void* beat) {
    if (empty() || holds_back(false)) {
      yield();
      return false;
    }
    take(beat);
    return true;
  }
};

inline void spawn(void (*body)()) {
  processes.push_back({body, {}, nullptr, false});
  ucontext_t& context = processes.back().context;
  getcontext(&context);
  context.uc_stack.ss_size = 1 << 18;
  context.uc_stack.ss_sp = std::malloc(context.uc_stack.ss_size);
  makecontext(&context, [] { for (;;) running->body(); }, 0);
}

// Until no beat can move. A process that polls in vain may still be at work on a long sum.
inline void run() {
  constexpr int LONGEST_SUM = 1000;
  for (int idle = 0; idle < LONGEST_SUM; idle = moved ? 0 : idle + 1) {
    moved = false;
    for (Process& process : processes) {
      if (process.queue && !process.queue->ready(process.writes)) continue;
      running = &process;
      swapcontext(&scheduler, &process.context);
    }
  }
  running = nullptr;
}

}  // namespace bounded

namespace hls {

template <class T>
struct stream : bounded::Queue {
  using Queue::Queue;
  void write(const T& beat) { put(&beat, sizeof beat); }
  bool read_nb(T& beat) { return poll(&beat); }

  T read() {
    T beat;
    await(false);
    take(&beat);
    return beat;
  }
};

}  // namespace hls
