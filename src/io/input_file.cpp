#include "io/input_file.h"

#include <algorithm>

namespace skipstone::io {

// A damaged file may ask for any range, which must not size a buffer.
arrow::Result<int64_t> InputFile::available(int64_t position, int64_t bytes) const {
  if (position < 0 || bytes < 0)
    return arrow::Status::IOError("Cannot read ", location_, ": ", bytes, " bytes at offset ", position);
  return std::max<int64_t>(std::min(size_ - position, bytes), 0);
}

arrow::Result<int64_t> InputFile::ReadAt(int64_t position, int64_t bytes, void* out) {
  ARROW_ASSIGN_OR_RAISE(bytes, available(position, bytes));
  if (bytes == 0) return 0;
  ARROW_ASSIGN_OR_RAISE(bytes, read_range(position, bytes, out));
  counters_->read_requests.fetch_add(1, std::memory_order_relaxed);
  counters_->bytes_read.fetch_add(bytes, std::memory_order_relaxed);
  return bytes;
}

arrow::Result<std::shared_ptr<arrow::Buffer>> InputFile::ReadAt(int64_t position, int64_t bytes) {
  ARROW_ASSIGN_OR_RAISE(bytes, available(position, bytes));
  ARROW_ASSIGN_OR_RAISE(std::shared_ptr<arrow::ResizableBuffer> buffer,
                        arrow::AllocateResizableBuffer(bytes));
  ARROW_ASSIGN_OR_RAISE(bytes, ReadAt(position, bytes, buffer->mutable_data()));
  ARROW_RETURN_NOT_OK(buffer->Resize(bytes, false));
  return buffer;
}

arrow::Result<int64_t> InputFile::Read(int64_t bytes, void* out) {
  ARROW_ASSIGN_OR_RAISE(bytes, ReadAt(position_, bytes, out));
  position_ += bytes;
  return bytes;
}

arrow::Result<std::shared_ptr<arrow::Buffer>> InputFile::Read(int64_t bytes) {
  ARROW_ASSIGN_OR_RAISE(auto buffer, ReadAt(position_, bytes));
  position_ += buffer->size();
  return buffer;
}

}  // namespace skipstone::io
