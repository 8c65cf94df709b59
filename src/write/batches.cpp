#include "write/batches.h"

#include <arrow/api.h>
#include <arrow/compute/api_vector.h>

#include <algorithm>

#include "base/error.h"

namespace skipstone::write {
namespace {

struct Range {
  int64_t first = 0;
  int64_t count = 0;
};

bool has_offsets(const arrow::ArrayData& column) {
  const arrow::Type::type type = column.type->id();
  return arrow::is_binary_like(type) || type == arrow::Type::LIST || type == arrow::Type::MAP;
}

// The bytes of these strings, the elements of these lists, or the rows of these structs' fields.
Range contents_of(const arrow::ArrayData& column, Range rows) {
  if (!has_offsets(column)) return {column.offset + rows.first, rows.count};
  if (rows.count == 0) return {};
  const int32_t* offsets = column.GetValues<int32_t>(1) + rows.first;
  return {offsets[0], offsets[rows.count] - offsets[0]};
}

int64_t most_values(const arrow::ArrayData& column, Range rows) {
  int64_t most = rows.count;
  for (const auto& child : column.child_data)
    most = std::max(most, most_values(*child, contents_of(column, rows)));
  return most;
}

}  // namespace

Batch concatenate(const arrow::RecordBatchVector& batches) {
  return batches.size() == 1 ? batches.front() : check(arrow::ConcatenateRecordBatches(batches));
}

Batch take(const Batch& batch, std::span<const uint32_t> rows) {
  const arrow::UInt32Array indices(std::ssize(rows), arrow::Buffer::Wrap(rows.data(), rows.size()));
  return check(arrow::compute::Take(batch, indices, arrow::compute::TakeOptions::NoBoundsCheck()))
      .record_batch();
}

int64_t bytes_of(const arrow::ArrayData& column, int64_t first_row, int64_t rows) {
  const int value_bits = has_offsets(column) ? 32 : std::max(column.type->bit_width(), 0);
  int64_t bytes = ((rows * (value_bits + (column.MayHaveNulls() ? 1 : 0))) + 7) / 8;
  const Range contents = contents_of(column, {first_row, rows});
  if (arrow::is_binary_like(column.type->id())) bytes += contents.count;
  for (const auto& child : column.child_data) bytes += bytes_of(*child, contents.first, contents.count);
  return bytes;
}

int64_t bytes_of(const arrow::RecordBatch& batch) {
  int64_t bytes = 0;
  for (const auto& column : batch.column_data()) bytes += bytes_of(*column, 0, batch.num_rows());
  return bytes;
}

int64_t most_values(const arrow::RecordBatch& batch) {
  int64_t most = 0;
  for (const auto& column : batch.column_data())
    most = std::max(most, most_values(*column, {0, batch.num_rows()}));
  return most;
}

}  // namespace skipstone::write
