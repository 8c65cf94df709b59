#include "write/sample.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include <bit>
#include <random>

#include "base/value.h"

namespace skipstone::write {
namespace {

// Fewer rows tell too little to be worth the memory saved.
constexpr int64_t kFewestRows = 32;

}  // namespace

iceberg::Schema columns_holding(const iceberg::Schema& schema, const std::vector<int>& field_ids) {
  iceberg::Schema columns;
  for (const iceberg::Field& field : schema.fields) {
    const auto is_held = [&](int field_id) { return schema.path_to(field_id).front() == &field; };
    if (std::ranges::any_of(field_ids, is_held)) columns.fields.push_back(field);
  }
  return columns;
}

std::vector<int64_t> sample_positions(int64_t total, int64_t count) {
  count = std::min(count, total);
  std::mt19937_64 random(total);
  std::vector<int64_t> positions(count);
  int64_t start = 0;
  for (int64_t i = 0; i < count; ++i) {
    const auto end = static_cast<int64_t>(Int128{total} * (i + 1) / count);
    positions[i] = start + static_cast<int64_t>(random() % (end - start));
    start = end;
  }
  return positions;
}

void SampleCollector::add(int64_t first_number, Batch rows) {
  if (rows->num_rows() == 0) return;
  Part part{.rows = std::move(rows)};
  std::mt19937_64 random(first_number);
  part.halvings_survived.resize(part.rows->num_rows());
  std::ranges::generate(part.halvings_survived, [&] { return std::countr_zero(random()); });

  const std::scoped_lock lock(mutex_);
  rows_added_ += part.rows->num_rows();
  thin(parts_[first_number] = std::move(part));
  while (bytes_ > max_bytes_ && rows_ > kFewestRows) {
    ++halvings_;
    rows_ = bytes_ = 0;
    for (auto& [number, held] : parts_) thin(held);
    std::erase_if(parts_, [](const auto& entry) { return entry.second.rows->num_rows() == 0; });
  }
}

// Keeps the part's rows that have survived every halving so far, and counts them.
void SampleCollector::thin(Part& part) {
  if (halvings_ > 0) {
    std::vector<uint32_t> kept;
    for (uint32_t row = 0; row < part.halvings_survived.size(); ++row) {
      if (part.halvings_survived[row] >= halvings_) kept.push_back(row);
    }
    part.rows = take(part.rows, kept);
    std::erase_if(part.halvings_survived, [&](uint8_t survived) { return survived < halvings_; });
  }
  rows_ += part.rows->num_rows();
  bytes_ += bytes_of(*part.rows);
}

Batch SampleCollector::finish() {
  arrow::RecordBatchVector batches;
  for (auto& [number, part] : std::exchange(parts_, {})) batches.push_back(std::move(part.rows));
  return rows_ == 0 ? nullptr : concatenate(batches);
}

}  // namespace skipstone::write
