// Loads CSV, JSON and Parquet files into a table, which is created if need be.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ingest/text/dates.h"
#include "ingest/text/text_file.h"
#include "session/connection.h"

namespace skipstone::ingest {

struct LoadRequest {
  std::string table;               // as SQL spells it
  std::vector<std::string> paths;  // files, folders and patterns; "-" is standard input
  std::optional<FileFormat> format;
  std::string partition_by;
  std::map<std::string, std::string> properties;  // of a new table
  std::map<std::string, std::string> types;       // SQL types by column name
  bool add_columns = false;
  std::string commit_id;

  // By the lower-case names that DuckDB's read_csv has for them, as typed.
  std::map<std::string, std::string> reader_options;
  std::vector<std::string> null_texts;
  DateOrder date_order = DateOrder::kUnknown;
  int64_t skip_footer = 0;
};

struct LoadReport {
  enum class Action { kCreated, kAppended, kSkipped };  // skipped: the commit id was already there

  std::string table;
  Action action = Action::kAppended;
  int64_t files = 0;
  int64_t rows = 0;
  std::vector<Column> new_columns;
  std::vector<std::string> notes;  // choices that the user should know of
};

// One commit, or none.
LoadReport load(session::Connection& connection, const LoadRequest& request);

// Follows standard input until it ends or the connection is interrupted, and commits what has arrived after
// each interval. `committed` is told of every commit.
void load_stream(session::Connection& connection, const LoadRequest& request,
                 std::chrono::milliseconds interval, const std::function<void(const LoadReport&)>& committed);

}  // namespace skipstone::ingest
