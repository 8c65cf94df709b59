// Writes an Arrow stream to a table, which is created if need be, by the rule of ingest/conversion.h.
#pragma once

#include <cstdint>

#include "session/connection.h"
#include "skipstone/ingest.h"

struct ArrowArrayStream;

namespace skipstone::ingest {

// One commit, or part of the open transaction. Columns match by name. Takes the stream over, and returns its
// number of rows. The table is named as SQL spells it.
int64_t write_stream(session::Connection& connection, const WriteRequest& request, ArrowArrayStream& stream);

}  // namespace skipstone::ingest
