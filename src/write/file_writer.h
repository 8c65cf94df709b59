// Writes one file of one partition, with its rows in the order given. Used by one thread at a time.
//
// A writer destroyed before finish() has succeeded removes its file. After that it is the caller's.
#pragma once

#include <arrow/type_fwd.h>

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/resources.h"
#include "iceberg/manifests/data_file.h"
#include "write/target.h"

namespace skipstone::write {

struct FileOptions {
  bool with_lineage = false;  // as in WriteOptions
  std::optional<int> sort_order_id;
  // The path of a file whose rows these are, in its order and row groups: OPTIMIZE then takes the new file to
  // be as well clustered as that one.
  std::string replaces;
};

class FileWriter {
 public:
  // `partition` is under target.spec: set that to the spec of the file being replaced.
  FileWriter(Target target, const iceberg::PartitionTuple& partition, Resources resources,
             const FileOptions& options = {});
  FileWriter(const FileWriter&) = delete;
  FileWriter& operator=(const FileWriter&) = delete;
  ~FileWriter();

  void write(const std::shared_ptr<arrow::RecordBatch>& batch);  // as TableWriter::write
  // Ends the row group here, and encodes it on another thread if there is one. `page_ends` ascend, and count
  // from the row group's first row. A rewrite that passes on the old file's keeps that file's layout.
  void end_row_group(std::span<const int64_t> page_ends = {});
  std::optional<iceberg::DataFile> finish();  // nothing, and no file, if there were no rows

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

struct DeletedPositions {
  std::string data_file;
  std::vector<int64_t> positions;  // ascending; at least one
};

// One position delete file for data files of one partition under target.spec. With a single data file, the
// result names it as its referenced_data_file.
iceberg::DataFile write_position_deletes(const Target& target, const iceberg::PartitionTuple& partition,
                                         std::vector<DeletedPositions> deletes, const Resources& resources);

// A location that no file has yet, in the partition's folder. `suffix` is as in ".parquet".
std::string new_file_location(const Target& target, const iceberg::PartitionTuple& partition,
                              std::string_view suffix);

}  // namespace skipstone::write
