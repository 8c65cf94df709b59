// An equi-height histogram: ascending bounds, with as many values between any two neighbours.
//
// A value that fills several buckets is repeated. Within a bucket, values are taken to be spread evenly.
#pragma once

#include <utility>
#include <vector>

#include "prune/value_set.h"

namespace skipstone::stats {

using WeightedValues = std::vector<std::pair<Value, double>>;

struct Histogram {
  static constexpr size_t kBuckets = 256;

  std::vector<Value> bounds;  // none, or at least two

  static Histogram of(const WeightedValues& ascending);
  static Histogram merge(const Histogram& left, double left_rows, const Histogram& right, double right_rows);

  // These two need bounds.
  double share_below(const Value& value, bool or_equal) const;
  double share_within(const prune::Interval& interval) const;
};

}  // namespace skipstone::stats
