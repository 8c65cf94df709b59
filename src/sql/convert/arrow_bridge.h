// Copies rows between DuckDB's vectors and Arrow arrays in the form of iceberg/types/arrow_schema.h.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <duckdb/common/types/data_chunk.hpp>
#include <functional>
#include <memory>
#include <vector>

#include "iceberg/types/schema.h"

namespace skipstone::sql {

class ColumnBuilder;

// Gathers chunks into one batch. Used by one thread at a time.
//
// Fails, naming the column, on a NULL in a required field at any depth, a fixed value of the wrong length,
// and a date or time that Iceberg cannot hold, such as 'infinity'. It is not to be used after that.
class BatchBuilder {
 public:
  explicit BatchBuilder(const iceberg::Schema& schema);
  BatchBuilder(BatchBuilder&& other) noexcept;
  ~BatchBuilder();

  // Takes one vector for each field. One of another type than the field's is cast. Whenever there are enough
  // rows to hand on (65,536, or 8 MB), it calls `on_full`, which should call finish(). A chunk of very large
  // rows fills several batches.
  void append(duckdb::DataChunk& chunk, const std::function<void()>& on_full);

  int64_t rows() const { return rows_; }

  // The rows so far. The builder is then empty.
  std::shared_ptr<arrow::RecordBatch> finish();

 private:
  std::shared_ptr<arrow::Schema> schema_;
  std::vector<std::unique_ptr<ColumnBuilder>> columns_;
  int64_t rows_ = 0;
};

// Makes `out` a flat vector of `array[offset, offset + count)`. It has the type to_duckdb() gives, room for
// `count` rows, and is freshly reset. It keeps the array's buffers alive where it points into them.
void to_vector(const arrow::Array& array, int64_t offset, duckdb::idx_t count, duckdb::Vector& out);
// The same for every column: at most STANDARD_VECTOR_SIZE rows from `offset`. Returns their number.
duckdb::idx_t to_chunk(const arrow::RecordBatch& batch, int64_t offset, duckdb::DataChunk& out);

}  // namespace skipstone::sql
