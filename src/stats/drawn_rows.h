// The rows drawn for a sample, within a number of bytes. Used by one thread at a time.
//
// Each row has a random lot, and those with the lowest lots are kept. So the outcome is the same whichever
// thread drew which row.
#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <vector>

#include "base/value.h"

namespace skipstone::stats {

class DrawnRows {
 public:
  explicit DrawnRows(int64_t max_bytes) : max_bytes_(max_bytes) {}

  bool wants(uint64_t lot) const { return lot < lowest_dropped_; }
  void add(uint64_t lot, std::vector<Value> row);
  void take_from(DrawnRows& other);
  std::vector<std::vector<Value>> finish(size_t max_rows);  // in the order of their lots

 private:
  void drop_excess();

  int64_t max_bytes_;
  int64_t bytes_ = 0;
  uint64_t lowest_dropped_ = std::numeric_limits<uint64_t>::max();
  std::multimap<uint64_t, std::vector<Value>> rows_;  // by lot
};

}  // namespace skipstone::stats
