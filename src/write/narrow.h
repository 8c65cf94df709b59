// Rows that wait take less room, in memory and when spilled, with their integers narrowed.
//
// A narrowed batch has its columns of integers, times and decimals of up to 18 digits as the smallest of
// int8 .. int64 that holds their values. Only the functions here, and take(), make sense of one.
#pragma once

#include <span>

#include "write/batches.h"

namespace skipstone::write {

struct Stretch {
  Batch batch;  // narrowed or not
  int64_t offset = 0;
  int64_t rows = 0;
};

Batch narrowed(const Batch& batch);
// The stretches, at least one, in one batch that is no wider than they need.
Batch joined_narrow(std::span<const Stretch> stretches);
// The same under `schema`, which they had before they were narrowed.
Batch joined(std::span<const Stretch> stretches, const std::shared_ptr<arrow::Schema>& schema);

int64_t widened_bytes(const arrow::RecordBatch& batch, const arrow::Schema& schema);

}  // namespace skipstone::write
