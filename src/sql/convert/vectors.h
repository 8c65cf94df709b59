// Shows the scan's cells to DuckDB as vectors, without copying where the layouts agree.
#pragma once

#include <duckdb/common/vector/dictionary_vector.hpp>

#include "parquet/read/cells.h"

namespace skipstone::sql {

// For one column. Used by one thread at a time.
class CellVectors {
 public:
  explicit CellVectors(const duckdb::LogicalType& type)
      : keeps_codes_(type.InternalType() == duckdb::PhysicalType::VARCHAR) {}

  // Call it once for each batch, before its slices are shown.
  void prepare(parquet::Cells& cells, size_t count);
  // Makes `out`, which is freshly reset, show `count` rows from `offset`, for as long as the cells last.
  void show(const parquet::Cells& cells, size_t offset, size_t count, duckdb::Vector& out);

 private:
  bool keeps_codes_;
  bool shows_null_ = false;
  std::shared_ptr<const parquet::Dictionary> dictionary_;
  duckdb::buffer_ptr<duckdb::DictionaryEntry> dictionary_vector_;
};

}  // namespace skipstone::sql
