#include "write/file_sequence.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "write/limits.h"

namespace skipstone::write {
namespace {

int64_t footer_bytes_of(const parquet::EncodedRowGroup& group) {
  constexpr int64_t kPageIndexBytes = 128;
  int64_t bytes = 0;
  for (const parquet::EncodedChunk& chunk : group.chunks) {
    bytes += kChunkFooterBytes + (std::ssize(chunk.pages) * kPageIndexBytes);
    if (chunk.bloom_filter) bytes += chunk.bloom_filter->GetBitsetSize();
  }
  return bytes;
}

}  // namespace

FileSequence::FileSequence(const Target& target, const parquet::Format& format,
                           iceberg::PartitionTuple partition, int64_t file_size, int64_t max_footer_bytes)
    : target_(target),
      format_(format),
      description_{.spec_id = target.spec.spec_id, .partition = std::move(partition)},
      file_size_(file_size),
      max_footer_bytes_(max_footer_bytes) {}

FileSequence::~FileSequence() {
  for (const iceberg::DataFile& file : closed_) io::try_remove(*target_.storage, file.path);
}

void FileSequence::describe(std::optional<RunTag> tag, std::optional<int> sort_order_id,
                            std::vector<Border> borders) {
  borders_ = std::move(borders);
  tag_ = tag;
  description_.sort_order_id = sort_order_id;
}

void FileSequence::expect(int64_t total_rows) {
  const std::scoped_lock lock(mutex_);
  total_rows_ = total_rows;
}

void FileSequence::deliver(int64_t part, std::vector<parquet::EncodedRowGroup> groups) {
  const std::scoped_lock lock(mutex_);
  early_parts_[part] = std::move(groups);
  while (auto next = early_parts_.extract(next_part_)) {
    for (parquet::EncodedRowGroup& group : next.mapped()) append(std::move(group));
    ++next_part_;
  }
}

bool FileSequence::is_full_before(const parquet::EncodedRowGroup& group) const {
  // A file may be this much over its target, to save a whole file.
  constexpr double kSlack = 1.1;
  // It may be this share longer or shorter, to end at a coarse border.
  constexpr double kReach = 0.15;
  // Parquet numbers a file's row groups in 16 bits.
  if (open_->row_groups() == std::numeric_limits<int16_t>::max()) return true;
  if (footer_bytes_ + footer_bytes_of(group) > max_footer_bytes_) return true;

  const double row_bytes =
      static_cast<double>(open_->bytes() + group.bytes()) / static_cast<double>(open_->rows() + group.rows);
  const int64_t first_row = rows_ - open_->rows();
  double length = static_cast<double>(file_size_) / row_bytes;
  if (total_rows_) {
    const auto left = static_cast<double>(*total_rows_ - first_row);
    length = left / std::max(std::ceil(left / length / kSlack), std::round(left / length));
    if (length == left) return false;
  }
  const int64_t end = first_row + std::llround(length);
  const int64_t reach = std::llround(length * kReach);
  const std::span near(
      std::ranges::lower_bound(borders_, std::max(end - reach, rows_), {}, &Border::row),
      std::ranges::upper_bound(borders_, std::max(end + reach, rows_ - 1), {}, &Border::row));
  if (near.empty()) return rows_ + group.rows / 2 > end;
  return rows_ == std::ranges::min(near, {}, [&](const Border& border) {
                    return std::pair(border.depth, std::abs(border.row - end));
                  }).row;
}

void FileSequence::append(parquet::EncodedRowGroup group) {
  if (open_ && is_full_before(group)) close_file();
  if (!open_) {
    iceberg::DataFile file = description_;
    file.path = target_.new_location(target_.spec, file.partition, file_suffix(tag_));
    open_ = std::make_unique<parquet::FileBuilder>(format_, *target_.storage, std::move(file));
  }
  rows_ += group.rows;
  footer_bytes_ += footer_bytes_of(group);
  open_->append(std::move(group));
  if (rows_ == total_rows_) close_file();
}

void FileSequence::close_file() {
  closed_.push_back(open_->finish());
  open_.reset();
  footer_bytes_ = 0;
}

std::vector<iceberg::DataFile> FileSequence::release() { return std::exchange(closed_, {}); }

}  // namespace skipstone::write
