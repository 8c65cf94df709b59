// Reads parts of the input side by side, and writes their rows in the input's order. Used by one thread.
#pragma once

#include <arrow/type_fwd.h>

#include <deque>
#include <functional>
#include <memory>

#include "base/executor.h"
#include "ingest/load/inputs.h"
#include "write/table_writer.h"

namespace skipstone::ingest {

class OrderedParts {
 public:
  using Batch = std::shared_ptr<arrow::RecordBatch>;
  using Emit = std::function<void(const Batch&)>;
  using Part = std::function<void(const Emit&)>;
  // Gives a file's batch the table's columns. Called on any thread.
  using Convert = std::function<Batch(const SourceFile&, const arrow::RecordBatch&)>;

  OrderedParts(write::TableWriter& writer, Workers workers, Convert convert)
      : writer_(writer), workers_(std::move(workers)), convert_(std::move(convert)) {}

  // The part runs on any thread, and its rows wait in memory for their turn, so it is of a few megabytes.
  void add(const SourceFile& file, Part part);
  // Writes what was added, and returns how many rows have been written in all. Throws what a part threw.
  int64_t flush();

 private:
  struct Pending {
    std::shared_ptr<arrow::RecordBatchVector> batches;
    TaskGroup task;
  };

  void write_oldest();

  write::TableWriter& writer_;
  Workers workers_;
  Convert convert_;
  int64_t rows_ = 0;
  std::deque<Pending> pending_;  // last, so that its tasks have ended before anything else is destroyed
};

}  // namespace skipstone::ingest
