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

// Of the values, offsets and validity. For a slice, only its own part counts.
int64_t bytes_of(const arrow::RecordBatch& batch);
int64_t bytes_of(const arrow::ArrayData& column, int64_t first_row, int64_t rows);
// How many values the longest of the batch's primitive columns has, those within lists and maps included.
int64_t most_values(const arrow::RecordBatch& batch);

}  // namespace skipstone::write
