// Joining, picking from and measuring record batches.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>
#include <span>

namespace skipstone::write {

using Batch = std::shared_ptr<arrow::RecordBatch>;

Batch concatenate(const arrow::RecordBatchVector& batches);  // at least one; a single one is not copied
Batch take(const Batch& batch, std::span<const uint32_t> rows);
int64_t bytes_of(const arrow::RecordBatch& batch);  // of a slice, only its own part

}  // namespace skipstone::write
