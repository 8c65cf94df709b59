// Takes one leaf out of nested rows: Parquet's definition and repetition levels, and where its values are.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "parquet/write/format.h"

namespace skipstone::parquet {

struct Shredded {
  std::shared_ptr<arrow::Array> array;  // the leaf's
  std::vector<uint32_t> positions;      // in `array`, of each value that is present, in order
  // One level for each value, NULL or empty list. Definitions are left out when all values are present, and
  // repetitions when the leaf is in no list or map.
  std::vector<uint32_t> definitions;
  std::vector<uint32_t> repetitions;

  size_t level_count() const { return definitions.empty() ? positions.size() : definitions.size(); }
};

// Refuses NULL in a required field, unless a field around it is NULL too.
Shredded shred(const Leaf& leaf, const arrow::RecordBatch& batch, std::span<const uint32_t> rows);

}  // namespace skipstone::parquet
