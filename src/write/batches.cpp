#include "write/batches.h"

#include <arrow/api.h>
#include <arrow/compute/api_vector.h>
#include <arrow/util/byte_size.h>

#include "base/error.h"

namespace skipstone::write {

Batch concatenate(const arrow::RecordBatchVector& batches) {
  return batches.size() == 1 ? batches.front() : check(arrow::ConcatenateRecordBatches(batches));
}

Batch take(const Batch& batch, std::span<const uint32_t> rows) {
  const arrow::UInt32Array indices(std::ssize(rows), arrow::Buffer::Wrap(rows.data(), rows.size()));
  return check(arrow::compute::Take(batch, indices, arrow::compute::TakeOptions::NoBoundsCheck()))
      .record_batch();
}

int64_t bytes_of(const arrow::RecordBatch& batch) { return check(arrow::util::ReferencedBufferSize(batch)); }

}  // namespace skipstone::write
