// One run of a scan: what its threads share, and what each holds.
//
// DuckDB hands us table filters only at run time, from joins, which check their keys again. So all of them
// are optional.
#pragma once

#include "scan/rows/row_group_scan.h"
#include "sql/convert/vectors.h"
#include "sql/scan/binding.h"
#include "sql/scan/join_filters.h"

namespace skipstone::sql {

class SharedScan final : public duckdb::GlobalTableFunctionState {
 public:
  SharedScan(duckdb::ClientContext& context, const ScanBinding& binding,
             const duckdb::TableFunctionInitInput& input);

  duckdb::idx_t MaxThreads() const override { return max_threads_; }
  double progress() const { return queue_->progress(); }
  void report_work(duckdb::OperatorMetrics& metrics) const;

 private:
  friend class ThreadScan;

  prune::Predicate take_join_filters(duckdb::ClientContext& context,
                                     const duckdb::TableFunctionInitInput& input);

  const ScanBinding& binding_;
  scan::Source source_;
  bool skipping_;
  std::shared_ptr<const table::ScanPlan> plan_;
  std::shared_ptr<const scan::Filter> filter_;
  JoinFilters join_filters_;
  std::optional<scan::MorselQueue> queue_;
  duckdb::idx_t max_threads_ = 1;
  std::atomic<int64_t> row_groups_read_ = 0;
  std::atomic<int64_t> rows_read_ = 0;
  std::atomic<int64_t> blocks_answered_ = 0;
};

class ThreadScan final : public duckdb::LocalTableFunctionState {
 public:
  ThreadScan(duckdb::ClientContext& context, SharedScan& shared,
             const std::vector<duckdb::ColumnIndex>& columns);

  void fill(duckdb::DataChunk& out);  // leaves it empty at the end
  uint64_t morsel_number() const { return morsel_.number; }

 private:
  struct Output {
    enum class Kind { kNothing, kCells, kNested, kFilePath, kAddress, kRowCount, kValueCount };
    Kind kind = Kind::kNothing;
    size_t place = 0;  // in the scan's request
    std::optional<CellVectors> vectors;
  };

  Output plan_output(const duckdb::ColumnIndex& column, const scan::Need* need,
                     scan::ScanRequest& request) const;
  bool answer_from_statistics(duckdb::DataChunk& out);
  void start_row_group();
  bool take_batch();
  void show(Output& output, size_t count, duckdb::Vector& out);

  duckdb::ClientContext& context_;
  SharedScan& shared_;
  std::vector<Output> outputs_;
  std::optional<scan::RowGroupScan> scan_;
  std::vector<iceberg::Field> fields_;
  scan::Morsel morsel_;
  bool is_reading_ = false;
  std::optional<int64_t> file_number_;
  prune::Predicate bound_;
  std::shared_ptr<const scan::Filter> filter_;  // with `bound_`, if any, as its last conjunct
  size_t batch_rows_ = 0;
  size_t shown_rows_ = 0;
};

}  // namespace skipstone::sql
