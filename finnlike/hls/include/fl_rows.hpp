// What the kernels share that replay each row once they have seen all of it.
#pragma once

#include "fl_core.hpp"

namespace fl {

// The state of a buffer of two rows, each of which is replayed beside a summary of it.
template <class Summary, int BEATS>
struct TwoRows {
  struct Cursor {
    Counter<BEATS> beat;
    Counter<2> row;
    int address() const { return row.value() * BEATS + beat.value(); }
  };
  Cursor writer, reader;
  Summary summaries[2];
  Index<3> whole_rows = 0;

  bool has_room() const { return whole_rows.to_int() < 2; }
  bool is_ready() const { return whole_rows.to_int() > 0; }
  Summary summary() const { return summaries[reader.row.value()]; }

  // A beat has been written. If it ends a row, this is the row's summary.
  void wrote(Summary so_far) {
#pragma HLS inline
    summaries[writer.row.value()] = so_far;
    step(writer, 1);
  }

  void read() {
#pragma HLS inline
    step(reader, -1);
  }

  void step(Cursor& cursor, int rows) {
#pragma HLS inline
    if (!cursor.beat.step()) return;
    cursor.row.step();
    whole_rows = whole_rows.to_int() + rows;
  }
};

}  // namespace fl
