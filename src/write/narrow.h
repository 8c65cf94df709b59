// Rows that wait take less room, in memory and when spilled, with their columns narrowed. Thread-safe.
//
// A narrowed batch has its integers, times and decimals of up to 18 digits as the smallest of int8 .. int64
// that holds their values, and strings that have few distinct values as uint8 codes. Only the Narrower that
// made it, and take(), make sense of one.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "write/batches.h"
#include "write/codebook.h"

namespace skipstone::write {

struct Stretch {
  Batch batch;  // narrowed or not
  int64_t offset = 0;
  int64_t rows = 0;
};

class Narrower {
 public:
  explicit Narrower(std::shared_ptr<arrow::Schema> schema);

  Batch narrowed(const Batch& batch);
  // The stretches, at least one, as one batch: narrowed, or else as they were at first.
  Batch joined_narrow(std::span<const Stretch> stretches);
  Batch joined(std::span<const Stretch> stretches) const { return joined(stretches, schema_); }

  // A byte for each column that says how it is narrowed, which takes far less room than the schema does.
  static std::string widths_of(const arrow::RecordBatch& narrowed);
  std::shared_ptr<arrow::Schema> schema_of(std::string_view widths) const;

 private:
  Batch joined(std::span<const Stretch> stretches, const std::shared_ptr<arrow::Schema>& schema) const;

  std::shared_ptr<arrow::Schema> schema_;
  std::vector<std::unique_ptr<Codebook>> codebooks_;  // for each column; null where it is never coded
};

}  // namespace skipstone::write
