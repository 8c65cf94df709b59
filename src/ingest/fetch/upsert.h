// Brings a table's rows into line with fetched ones, by key.
//
//   1. Call add_rows() and add_keys(), from any number of threads. They wait in the temporary folder.
//   2. Call stage() once.
//
// A row that has not changed is left where it is, so reading a window again rewrites nothing. A changed row
// keeps the columns that were not fetched. NULL is a key like any other. Keys are matched in as many passes
// as the memory limit calls for.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>
#include <vector>

#include "base/resources.h"
#include "table/transaction.h"

namespace skipstone::ingest {

struct RowCounts {
  int64_t inserted = 0;
  int64_t updated = 0;
  int64_t deleted = 0;
};

class Upsert {
 public:
  // Both schemas are top-level fields of the table, and `rows` holds those of `keys`.
  Upsert(iceberg::Schema rows, iceberg::Schema keys, Resources resources);
  ~Upsert();

  void add_rows(const std::shared_ptr<arrow::RecordBatch>& batch);
  void add_keys(const std::shared_ptr<arrow::RecordBatch>& batch);
  // Fails if two fetched rows have one key. `deletes_missing` removes the rows whose keys were not added.
  RowCounts stage(table::Transaction& transaction, bool deletes_missing);

 private:
  class Spool;
  class Merge;

  iceberg::Schema row_schema_;
  iceberg::Schema key_schema_;
  Resources resources_;
  std::unique_ptr<Spool> rows_;
  std::unique_ptr<Spool> keys_;
};

// A batch of `from` as one of `to`. Fields that it lacks hold their default, or NULL.
std::shared_ptr<arrow::RecordBatch> widen_batch(const arrow::RecordBatch& batch, const iceberg::Schema& from,
                                                const iceberg::Schema& to);

}  // namespace skipstone::ingest
