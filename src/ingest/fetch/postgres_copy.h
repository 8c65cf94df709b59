// Decodes the binary form of PostgreSQL's COPY, which sends one row in each message.
#pragma once

#include <string_view>

#include "ingest/fetch/row_sink.h"

namespace skipstone::ingest {

// Each column has the PostgreSQL type that matches its sink's, or is text where the sink is not direct.
void decode_copy_message(std::string_view message, bool is_first, RowSink& sink);

}  // namespace skipstone::ingest
