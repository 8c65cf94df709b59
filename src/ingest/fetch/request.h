// What to fetch, and how.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "ingest/columns.h"
#include "sql/convert/text.h"

namespace skipstone::ingest {

constexpr int kMaxConnections = 64;

struct FetchRequest {
  std::string source;                // a URL, which may hold a password
  std::string source_table;          // "orders" or "sales.orders"
  std::vector<std::string> columns;  // none for all
  std::string filter;                // a condition in the source's SQL
  TypeOverrides types;
  sql::TimeZone time_zone;   // of a source's times that have none, where the table's column has one
  bool add_columns = false;  // lets an existing table gain and widen columns

  std::vector<std::string> cursor;       // compared as a tuple
  std::vector<std::string> start_after;  // values of the first cursor columns
  std::vector<std::string> keys;         // none for the source's primary key
  std::string lookback;                  // a length of time, or a number where the first cursor column is one
  bool append_only = false;  // the user vouches that rows never change, and commit in the cursor's order
  bool delete_missing = false;
  bool replace = false;
  bool source_moved = false;  // the watermark still holds, though the source's address has changed

  std::string page_by;  // empty for the primary key
  int64_t page_rows = 500'000;
  int64_t connections = 4;

  // For a new table.
  std::vector<table::PartitionTerm> partitioning;
  iceberg::Properties properties;
};

}  // namespace skipstone::ingest
