// A growing array. std::vector is out: the C++ runtime that Python has loaded may be older than ours.
#pragma once
#include <setjmp.h>
#include <stdint.h>
#include <stdlib.h>

using Int = int64_t;
// Beyond any step or time, and small enough to be added to one.
constexpr Int NEVER = Int(1) << 61;

inline Int min(Int a, Int b) { return a < b ? a : b; }
inline Int max(Int a, Int b) { return a > b ? a : b; }
inline Int gcd(Int a, Int b) { return b ? gcd(b, a % b) : a; }

// Where a Vector that cannot grow jumps to.
static thread_local jmp_buf out_of_memory;

// Holds plain data. All zeros is an empty one, and its owner must call release().
template <class T> struct Vector {
  T *items;
  Int size, capacity;

  T &operator[](Int index) const { return items[index]; }
  T &back() const { return items[size - 1]; }
  T *begin() const { return items; }
  T *end() const { return items + size; }

  void push(const T item) {
    if (size == capacity) {
      void *grown = realloc(items, (capacity + capacity / 2 + 8) * sizeof(T));
      if (!grown) longjmp(out_of_memory, 1);
      items = static_cast<T *>(grown);
      capacity += capacity / 2 + 8;
    }
    items[size++] = item;
  }

  void release() { free(items); }
};

// The last of the items from `low` up to `high` that is `reached`, given that `low` is.
template <class Predicate> Int last_reached(Int low, Int high, Predicate reached) {
  while (high - low > 1) {
    const Int middle = (low + high) / 2;
    (reached(middle) ? low : high) = middle;
  }
  return low;
}
