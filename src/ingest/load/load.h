// Loads CSV, JSON and Parquet files into a table, which is created if need be. No DuckDB type appears here.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ingest/text/csv_layout.h"
#include "session/session.h"

namespace skipstone::sql {

struct LoadRequest {
  std::string table;               // as SQL spells it
  std::vector<std::string> paths;  // files, folders and patterns; "-" is standard input
  std::optional<ingest::FileFormat> format;
  std::string partition_by;
  std::map<std::string, std::string> properties;  // of a new table
  std::map<std::string, std::string> types;       // SQL types by column name
  bool add_columns = false;
  std::string commit_id;

  // Those of DuckDB's read_csv, read_json or read_parquet, by lower-case name, as typed.
  std::map<std::string, std::string> reader_options;
  std::vector<std::string> null_texts;
  ingest::DateOrder date_order = ingest::DateOrder::kUnknown;
  int64_t skip_footer = 0;
  std::optional<ingest::CsvLayout> csv_layout;  // in place of what the files would show
};

struct LoadReport {
  enum class Action { kCreated, kAppended, kSkipped };  // skipped: the commit id was already there

  std::string table;
  Action action = Action::kAppended;
  int64_t files = 0;
  int64_t rows = 0;
  std::vector<Column> new_columns;
  std::vector<std::string> notes;  // choices that the user should know of
  // As far as the text showed them.
  std::optional<char> decimal_point;
  ingest::DateOrder date_order = ingest::DateOrder::kUnknown;
};

// One commit, or none.
LoadReport load(Session& session, const LoadRequest& request);

// Follows standard input until it ends or the session is interrupted, and commits what has arrived after
// each interval. `committed` is told of every commit.
void load_stream(Session& session, const LoadRequest& request, std::chrono::milliseconds interval,
                 const std::function<void(const LoadReport&)>& committed);

}  // namespace skipstone::sql
