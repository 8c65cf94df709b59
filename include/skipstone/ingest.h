// The ways of bringing rows into a table, which each creates if need be: see Connection. The fields are the
// options of `skipstone load` and `skipstone fetch`, which docs/loading.md and docs/fetching.md explain.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "skipstone/result.h"

namespace skipstone {

// The table that takes the rows.
struct Destination {
  std::string table;
  std::string partition_by;                       // of a new table: "region, day(ts)"
  std::map<std::string, std::string> properties;  // of a new table
  std::map<std::string, std::string> types;       // SQL types by column name, in place of those found
  bool add_columns = false;                       // lets an existing table gain the columns that it lacks
};

// Copies the rows of files.
struct LoadRequest {
  enum class Format { kDetect, kCsv, kJson, kParquet };
  enum class DateOrder { kDetect, kDayFirst, kMonthFirst };

  Destination into;
  std::vector<std::string> paths;  // files, folders and patterns; "-" is standard input
  std::string commit_id;           // nothing is loaded if the table has had this id before

  Format format = Format::kDetect;
  std::map<std::string, std::string> reader_options;  // for CSV, as in {"delim", ";"}
  std::vector<std::string> null_texts;
  DateOrder date_order = DateOrder::kDetect;  // for dates like 01/02/2024
  int64_t skip_footer = 0;                    // rows to leave out at the end of each file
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

// Adopts Parquet files where they lie.
struct AddFilesRequest {
  Destination into;
  std::string path;  // a folder, or one file
};

struct AddFilesReport {
  int64_t added_files = 0;
  int64_t added_rows = 0;
  int64_t known_files = 0;  // adopted before, and so left out
  Result rows;              // as `CALL add_files` returns them
};

// Copies a table of PostgreSQL, MySQL or SQLite, or what has changed in it since the last fetch.
struct FetchRequest {
  Destination into;
  std::string source;        // a URL. No message repeats its password.
  std::string source_table;  // "orders" or "sales.orders"
  std::vector<std::string> columns;
  std::string where;  // a condition in the source's SQL

  std::vector<std::string> cursor;       // columns that grow, compared as a tuple
  std::vector<std::string> start_after;  // values of the first cursor columns
  std::vector<std::string> keys;
  std::string lookback;  // "10m", or a number where the first cursor column is one
  bool append_only = false;
  bool delete_missing = false;
  bool replace = false;
  bool source_moved = false;

  std::string page_by;
  std::optional<int64_t> page_rows;
  std::optional<int64_t> connections;
  bool dry_run = false;
};

struct FetchReport {
  int64_t fetched_rows = 0;
  int64_t inserted_rows = 0;
  int64_t updated_rows = 0;
  int64_t deleted_rows = 0;
  std::string watermark;
  Result rows;  // as `CALL fetch_table` returns them. A dry run fills only these, with its pages' queries.
};

// Writes an Arrow stream, matching columns by name. A value is stored as it is, or the write is refused.
struct WriteRequest {
  // If the table exists: add to its rows, fail, replace its rows, or replace its columns and partitioning
  // too.
  enum class Mode { kAppend, kCreate, kOverwrite, kReplace };

  std::string table;
  Mode mode = Mode::kAppend;
  std::string partition_by;
};

}  // namespace skipstone
