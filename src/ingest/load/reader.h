// Turns files of one format into queries on DuckDB's readers.
//
// A plan for text rests on the first rows of the files. Every cell is checked against it as it is loaded,
// so a wrong plan makes the load fail and never makes a wrong table:
//
//   1. plan(Depth::kFirstRows), and run the queries.
//   2. If either fails, plan(Depth::kAllRows), and run those.
//   3. If they fail too, explain_failure().
#pragma once

#include <duckdb.hpp>
#include <memory>
#include <string>
#include <vector>

#include "base/resources.h"
#include "ingest/columns.h"
#include "ingest/hive_path.h"
#include "ingest/load/load.h"
#include "ingest/scratch_folder.h"
#include "ingest/text/column_profile.h"
#include "ingest/text/csv_layout.h"

namespace skipstone::sql {

struct SourceFile : ingest::InputFile {
  std::vector<ingest::FolderKey> folder_keys;
};

struct SourceColumn {
  std::string name;
  duckdb::LogicalType type;
  std::string expression;
};

// The rows of files that are read alike.
struct SourceQuery {
  std::vector<SourceColumn> columns;
  std::string from;                      // what follows FROM. It has the column file_index.
  std::vector<const SourceFile*> files;  // in the order of file_index
};

struct SourcePlan {
  std::vector<SourceQuery> queries;
  std::vector<std::string> notes;
  ingest::Conventions conventions;  // that the files showed
};

struct ReadJob {
  Session& session;
  const LoadRequest& request;
  const std::vector<SourceFile>& files;
  const iceberg::Schema* table;  // null when the load creates it
  ingest::TypeOverrides types;
  Resources resources;
  ingest::ScratchFolder& scratch;

  const iceberg::Field* table_column(std::string_view name) const;  // null when there is none
  std::optional<std::string> option(const std::string& name) const;
};

enum class Depth { kFirstRows, kAllRows };

// How many rows of each file Depth::kFirstRows looks at.
int64_t first_rows_of_each(size_t files);

class Reader {
 public:
  virtual ~Reader() = default;
  virtual SourcePlan plan(Depth depth) = 0;
  // Whether a deeper plan could differ from the last one.
  virtual bool has_unseen_rows() const { return false; }
  // Fails, naming the file and line of the first row that the last plan cannot load, if it finds one.
  virtual void explain_failure() {}
};

// The job outlives the reader.
std::unique_ptr<Reader> make_csv_reader(const ReadJob& job);
std::unique_ptr<Reader> make_json_reader(const ReadJob& job);
std::unique_ptr<Reader> make_parquet_reader(const ReadJob& job);

ingest::CsvOptions csv_options_of(const LoadRequest& request);

// The files that the request's paths name, without hidden ones. A pipe is copied to the scratch folder.
std::vector<SourceFile> find_files(duckdb::ClientContext& context, const LoadRequest& request,
                                   ingest::ScratchFolder& scratch);

// `name(['a', 'b'], option = value, ...)`. Values in `options` are SQL; those of the user replace them.
std::string reader_call(std::string_view name, const std::vector<std::string>& paths,
                        std::map<std::string, std::string> options,
                        const std::map<std::string, std::string>& user_options = {});
// The columns of a reader's call, each selected as it is.
std::vector<SourceColumn> columns_of(duckdb::ClientContext& context, const std::string& from);

}  // namespace skipstone::sql
