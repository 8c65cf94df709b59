// The rows that a run of snapshots added to a table and removed from it. Used by one thread at a time.
//
// Changes come commit by commit, removals first, so that applying them in order to the first snapshot's rows
// gives the last one's. A row that one commit both removes and adds, as copy-on-write does to most rows of a
// file, is no change. Memory holds one row group, and what the budget allows of one commit's row hashes.
#pragma once

#include <arrow/type_fwd.h>

#include <deque>
#include <memory>
#include <optional>
#include <roaring/roaring64map.hh>
#include <vector>

#include "base/resources.h"
#include "scan/batch_reader.h"
#include "table/table.h"

namespace skipstone::scan {

struct ChangedRows {
  std::shared_ptr<arrow::RecordBatch> rows;
  bool added = false;
  int64_t snapshot_id = 0;
  int ordinal = 0;  // of the snapshot in the run, from 0
};

// The snapshots after `from_id` up to `to`, oldest first; without `from_id`, all that remain of its
// ancestors. Fails unless `from_id` is `to` or an ancestor of it, with none between them expired.
std::vector<const iceberg::Snapshot*> snapshots_between(const table::Table& table,
                                                        std::optional<int64_t> from_id,
                                                        const iceberg::Snapshot& to);

// Rows of one data file.
struct FileRows {
  table::FileTask task;
  roaring::Roaring64Map positions;
  bool added = false;
};

class ChangeReader {
 public:
  // Rows are compared in `schema`, and returned in `projection`, which has some of its fields.
  ChangeReader(table::TablePtr table, std::vector<const iceberg::Snapshot*> snapshots,
               const iceberg::Schema& schema, iceberg::Schema projection, Resources resources);

  std::optional<ChangedRows> next();  // nothing at the end

 private:
  std::vector<table::FileTask> files_of(const iceberg::Snapshot* snapshot) const;
  void begin_snapshot(const iceberg::Snapshot& snapshot);
  void read_row_group();

  table::TablePtr table_;
  std::vector<const iceberg::Snapshot*> snapshots_;
  Source source_;
  iceberg::Schema projection_;
  Resources resources_;

  size_t snapshots_begun_ = 0;
  std::optional<std::vector<table::FileTask>> previous_files_;  // of the last snapshot begun, if planned
  std::deque<FileRows> files_;
  std::optional<BatchReader> reader_;  // of files_.front()
  int row_group_ = 0;
  uint64_t first_row_ = 0;
  std::deque<ChangedRows> ready_;
};

}  // namespace skipstone::scan
