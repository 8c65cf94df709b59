// How far a table has been fetched. It is a state of ingest/table_state.h, so it commits with its rows.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ingest/fetch/connection.h"

namespace skipstone::ingest {

using Tuple = std::vector<Datum>;

struct Watermark {
  std::string source;  // its address
  std::string table;
  std::vector<std::string> cursor;
  Tuple start;            // the user's starting values: no run takes a row that is not after them
  Tuple position;         // the greatest values fetched; none until there is a row
  CommitHorizon horizon;  // the table has every change before it; empty where that is not known

  bool operator==(const Watermark& other) const = default;
};

// Each call gives other text, so that of two runs from one watermark only one can commit.
std::string to_state(const Watermark& watermark);
Watermark parse_watermark(const std::string& state);

std::string show_position(const Watermark& watermark);  // "updated_at=2024-03-01 12:00:00, id=7"

}  // namespace skipstone::ingest
