// The rows that one statement removes from a table and adds to it, turned into files.
//
//   1. Call remove_file(), remove_rows() and add_rows(), from any number of threads. An update is both.
//   2. Call stage() once, after they have all returned.
//
// Copy-on-write writes each touched file anew, keeping its order, row groups and any layout's pages.
// Merge-on-read leaves it, with one position delete file (v2) or deletion vector (v3) that holds all its
// deleted positions. Either way, a file that has no row left is dropped. Files written here are removed
// unless stage() succeeds.
#pragma once

#include <arrow/type_fwd.h>

#include <map>
#include <memory>
#include <mutex>
#include <roaring/roaring64map.hh>
#include <span>
#include <string>
#include <vector>

#include "base/resources.h"
#include "scan/files/source.h"
#include "table/transaction.h"
#include "write/table_writer.h"

namespace skipstone::rewrite {

// Picks the table property: write.delete.mode, write.update.mode or write.merge.mode.
enum class RowOperation { kDelete, kUpdate, kMerge };

class RowChanges {
 public:
  RowChanges(table::TablePtr table, RowOperation operation, Resources resources);
  ~RowChanges();

  // The table's columns and, on v3, _row_id and _last_updated_sequence_number. Leave the last NULL, and
  // _row_id too unless the row is an updated one.
  const iceberg::Schema& row_schema() const { return row_schema_; }

  // Returns the number of its live rows. The data file is read only if no count can be had otherwise.
  int64_t remove_file(const table::FileTask& task);
  // Returns the indexes in `positions` of those that had been removed before, by this call or another.
  std::vector<size_t> remove_rows(const table::FileTask& task, std::span<const int64_t> positions);
  void add_rows(const std::shared_ptr<arrow::RecordBatch>& batch) { writer_.write(batch); }
  void add_file(iceberg::DataFile file);  // which then counts as written here

  void stage(table::Transaction& transaction);

 private:
  struct TouchedFile {
    table::FileTask task;
    bool whole = false;
    roaring::Roaring64Map positions;
  };
  class Output;

  TouchedFile& touch(const table::FileTask& task);
  void apply(const TouchedFile& file, const Resources& resources);
  void copy_rows(const table::FileTask& task, const roaring::Roaring64Map& kept, const Resources& resources);
  void record_deletes(const TouchedFile& file);

  table::TablePtr table_;
  Resources resources_;
  bool merge_on_read_;
  bool has_lineage_;
  iceberg::Schema row_schema_;
  scan::Source source_;
  write::Target target_;
  write::TableWriter writer_;
  std::unique_ptr<Output> output_;

  std::mutex mutex_;
  std::map<std::string, TouchedFile> touched_;  // by path
};

}  // namespace skipstone::rewrite
