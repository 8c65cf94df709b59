// Writes an Arrow stream to a table, which is created if need be, by the rule of ingest/conversion.h.
#pragma once

#include <cstdint>
#include <string>

#include "session/connection.h"

struct ArrowArrayStream;

namespace skipstone::ingest {

struct WriteRequest {
  // If the table exists: add to its rows, fail, replace its rows, or replace its columns and partitioning
  // too.
  enum class Mode { kAppend, kCreate, kOverwrite, kReplace };

  std::string table;  // as SQL spells it
  Mode mode = Mode::kAppend;
  std::string partition_by;  // of a new table
};

// One commit, or part of the open transaction. Columns match by name. Takes the stream over, and returns its
// number of rows.
int64_t write_stream(session::Connection& connection, const WriteRequest& request, ArrowArrayStream& stream);

}  // namespace skipstone::ingest
