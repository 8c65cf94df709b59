// One partition's files. Takes encoded row groups from any thread, appends them in their numbered order, and
// begins a new file whenever one is full, or its footer takes too much memory. Destroyed before release(), it
// removes them all.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "parquet/write/file_builder.h"
#include "write/run_tag.h"
#include "write/target.h"

namespace skipstone::write {

class FileSequence {
 public:
  // Where one of a layout's buckets begins. A file that ends at a coarse border, of low depth, has tighter
  // bounds.
  struct Border {
    int64_t row = 0;
    int depth = 0;
  };

  FileSequence(const Target& target, const parquet::Format& format, iceberg::PartitionTuple partition,
               int64_t file_size, int64_t max_footer_bytes);
  FileSequence(const FileSequence&) = delete;
  FileSequence& operator=(const FileSequence&) = delete;
  ~FileSequence();

  // Before any delivery: how the files' rows are ordered.
  void describe(std::optional<RunTag> tag, std::optional<int> sort_order_id, std::vector<Border> borders);
  // Once it is known how many rows there will be in all, files are made equal in size, and the last is closed
  // as soon as it has its rows. Call it before the last delivery.
  void expect(int64_t total_rows);
  // Parts are numbered from 0.
  void deliver(int64_t part, std::vector<parquet::EncodedRowGroup> groups);
  std::vector<iceberg::DataFile> release();

 private:
  bool is_full_before(const parquet::EncodedRowGroup& group) const;
  void append(parquet::EncodedRowGroup group);
  void close_file();

  const Target& target_;
  const parquet::Format& format_;
  iceberg::DataFile description_;
  int64_t file_size_;
  int64_t max_footer_bytes_;
  std::optional<RunTag> tag_;
  std::vector<Border> borders_;  // ascending

  std::mutex mutex_;
  std::map<int64_t, std::vector<parquet::EncodedRowGroup>> early_parts_;
  int64_t next_part_ = 0;
  std::optional<int64_t> total_rows_;
  int64_t rows_ = 0;
  std::unique_ptr<parquet::FileBuilder> open_;
  int64_t footer_bytes_ = 0;  // that it holds in memory
  std::vector<iceberg::DataFile> closed_;
};

}  // namespace skipstone::write
