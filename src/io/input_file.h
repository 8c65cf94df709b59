// What files of every kind share when they are read: a known size, a position, a version and the counting.
#pragma once

#include <mutex>

#include "io/storage.h"

namespace skipstone::io {

class InputFile : public arrow::io::RandomAccessFile {
 public:
  InputFile(std::string location, int64_t size, std::shared_ptr<Counters> counters)
      : location_(std::move(location)), size_(size), counters_(std::move(counters)) {}

  using arrow::io::RandomAccessFile::ReadAt;
  arrow::Result<int64_t> ReadAt(int64_t position, int64_t bytes, void* out) final;
  arrow::Result<std::shared_ptr<arrow::Buffer>> ReadAt(int64_t position, int64_t bytes) final;
  arrow::Result<int64_t> Read(int64_t bytes, void* out) final;
  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(int64_t bytes) final;

  arrow::Status Seek(int64_t position) final {
    position_ = position;
    return arrow::Status::OK();
  }
  arrow::Result<int64_t> Tell() const final { return position_; }
  arrow::Result<int64_t> GetSize() final { return size_; }
  // What it holds is let go on destruction.
  arrow::Status Close() final {
    is_closed_ = true;
    return arrow::Status::OK();
  }
  bool closed() const final { return is_closed_; }

  // Changes whenever the file is rewritten, and may change when it is only touched. A local file has it once
  // it is open; an object has that of the last answer to a read.
  std::string version() const {
    const std::scoped_lock lock(version_mutex_);
    return version_;
  }

 protected:
  const std::string& location() const { return location_; }
  void set_version(std::string version) {
    const std::scoped_lock lock(version_mutex_);
    version_ = std::move(version);
  }

 private:
  // At least one byte, all within the file. Thread-safe.
  virtual arrow::Result<int64_t> read_range(int64_t position, int64_t bytes, void* out) = 0;
  arrow::Result<int64_t> available(int64_t position, int64_t bytes) const;

  std::string location_;
  int64_t size_;
  int64_t position_ = 0;
  bool is_closed_ = false;
  std::shared_ptr<Counters> counters_;
  mutable std::mutex version_mutex_;
  std::string version_;
};

// Of a file that a Storage opened. Empty if the store keeps none.
inline std::string version_of(const arrow::io::RandomAccessFile& file) {
  const auto* input = dynamic_cast<const InputFile*>(&file);
  return input != nullptr ? input->version() : std::string();
}

}  // namespace skipstone::io
