// What is known of the live rows of one snapshot. It guides plans, and no answer depends on it.
//
// Counts, lengths, min and max come from every row. The histogram and the common values come from a sample.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "iceberg/types/schema.h"
#include "stats/histogram.h"
#include "stats/sample.h"

namespace skipstone::stats {

// Longer strings and binaries are kept cut.
constexpr size_t kMaxValueBytes = 256;

struct ColumnStatistics {
  iceberg::Type type;
  int64_t nulls = 0;
  int64_t total_bytes = 0;
  int64_t longest_bytes = 0;

  bool has_values = true;  // if not, the table's metrics mode forbids all that follows
  int64_t distinct = 0;    // NULL aside
  Value min;
  Value max;
  Histogram histogram;
  WeightedValues common;  // ascending, with their rows

  // Serialized by DataSketches: what `distinct` and `common` are read from, and merged by.
  std::string theta_sketch;
  std::string frequent_sketch;
};

struct Statistics {
  int64_t rows = 0;
  std::map<int, ColumnStatistics> columns;      // by field id: the primitive fields in no list or map
  std::shared_ptr<const EncodedSample> sample;  // of those that have values; may be null
};

}  // namespace skipstone::stats
