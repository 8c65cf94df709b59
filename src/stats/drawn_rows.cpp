#include "stats/drawn_rows.h"

#include <algorithm>
#include <utility>

namespace skipstone::stats {
namespace {

int64_t bytes_of(const std::vector<Value>& row) {
  size_t bytes = row.size() * sizeof(Value);
  for (const Value& value : row) bytes += value.kind() == Value::Kind::kBytes ? value.as_bytes().size() : 0;
  return static_cast<int64_t>(bytes);
}

}  // namespace

void DrawnRows::add(uint64_t lot, std::vector<Value> row) {
  bytes_ += bytes_of(row);
  rows_.emplace(lot, std::move(row));
  drop_excess();
}

void DrawnRows::take_from(DrawnRows& other) {
  lowest_dropped_ = std::min(lowest_dropped_, other.lowest_dropped_);
  bytes_ += std::exchange(other.bytes_, 0);
  rows_.merge(other.rows_);
  drop_excess();
}

void DrawnRows::drop_excess() {
  while (rows_.size() > 1 && (bytes_ > max_bytes_ || !wants(rows_.rbegin()->first))) {
    const auto last = rows_.extract(std::prev(rows_.end()));
    lowest_dropped_ = std::min(lowest_dropped_, last.key());
    bytes_ -= bytes_of(last.mapped());
  }
}

std::vector<std::vector<Value>> DrawnRows::finish(size_t max_rows) {
  std::vector<std::vector<Value>> rows;
  for (auto& [lot, row] : std::exchange(rows_, {})) {
    if (rows.size() < max_rows) rows.push_back(std::move(row));
  }
  return rows;
}

}  // namespace skipstone::stats
