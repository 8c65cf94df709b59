#include "write/file_sequence.h"

#include <cmath>
#include <limits>
#include <utility>

namespace skipstone::write {

FileSequence::FileSequence(const Target& target, const Format& format, iceberg::PartitionTuple partition,
                           int64_t file_size)
    : target_(target),
      format_(format),
      description_{.spec_id = target.spec.spec_id, .partition = std::move(partition)},
      file_size_(file_size) {}

FileSequence::~FileSequence() {
  for (const iceberg::DataFile& file : closed_) io::try_remove(*target_.storage, file.path);
}

void FileSequence::describe(std::optional<RunTag> tag, std::optional<int> sort_order_id) {
  tag_ = tag;
  description_.sort_order_id = sort_order_id;
}

void FileSequence::expect(int64_t total_rows) {
  const std::scoped_lock lock(mutex_);
  total_rows_ = total_rows;
}

void FileSequence::deliver(int64_t part, std::vector<EncodedRowGroup> groups) {
  const std::scoped_lock lock(mutex_);
  early_parts_[part] = std::move(groups);
  while (auto next = early_parts_.extract(next_part_)) {
    for (EncodedRowGroup& group : next.mapped()) append(std::move(group));
    ++next_part_;
  }
}

bool FileSequence::is_full_before(const EncodedRowGroup& group) const {
  // A file may be this much over its target, to save a whole file.
  constexpr double kSlack = 1.1;
  // Parquet numbers a file's row groups in 16 bits.
  if (open_->row_groups() == std::numeric_limits<int16_t>::max()) return true;
  const auto bytes = static_cast<double>(open_->bytes());
  const auto group_bytes = static_cast<double>(group.bytes());
  auto goal = static_cast<double>(file_size_);
  if (total_rows_) {
    const double row_bytes = (bytes + group_bytes) / static_cast<double>(open_->rows() + group.rows);
    const double left =
        bytes + group_bytes + row_bytes * static_cast<double>(*total_rows_ - rows_ - group.rows);
    goal = left / std::max(std::ceil(left / goal / kSlack), std::round(left / goal));
  }
  return bytes + group_bytes / 2 > goal;
}

void FileSequence::append(EncodedRowGroup group) {
  if (open_ && is_full_before(group)) close_file();
  if (!open_) {
    iceberg::DataFile file = description_;
    file.path = target_.new_location(target_.spec, file.partition, file_suffix(tag_));
    open_ = std::make_unique<ParquetFile>(format_, *target_.storage, std::move(file));
  }
  rows_ += group.rows;
  open_->append(std::move(group));
  if (rows_ == total_rows_) close_file();
}

void FileSequence::close_file() {
  closed_.push_back(open_->finish());
  open_.reset();
}

std::vector<iceberg::DataFile> FileSequence::release() { return std::exchange(closed_, {}); }

}  // namespace skipstone::write
