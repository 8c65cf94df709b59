// Rows and queries in common terms: the ranks of the few columns that the queries filter on.
#pragma once

#include <optional>
#include <vector>

#include "layout/tree/boxes.h"

namespace skipstone::layout {

// A column or, since bounds say nothing of NULLs, whether it is NULL.
struct Dimension {
  int field_id = 0;
  bool is_nullness = false;

  KeyColumn keys_of(const arrow::RecordBatch& rows, const iceberg::Schema& schema) const;
  bool operator==(const Dimension& other) const = default;
};

// At most kMaxTreeColumns. Those of `fields` come first, and in that order.
std::vector<Dimension> dimensions_for(const workload::Workload& workload, const std::vector<int>& fields);

// A workload as ranges of keys. Tests of other dimensions count as passed. Immutable.
class KeyQueries {
 public:
  // `workload` has been through usable_part().
  KeyQueries(const workload::Workload& workload, std::vector<Dimension> dimensions,
             const iceberg::Schema& schema);

  const std::vector<Dimension>& dimensions() const { return dimensions_; }
  // Where ranges begin or end in a dimension: ascending, with the weight of the queries that do so.
  struct Constant {
    Key key;
    uint32_t weight = 0;
  };
  const std::vector<Constant>& constants(size_t dimension) const { return constants_[dimension]; }

  CodeQueries encode(const std::vector<Scale>& scales) const;
  // The mean share of rows read from blocks of these sizes, given what weights_meeting() says of each.
  double share_read(std::span<const uint16_t> weights, std::span<const uint32_t> block_ends) const;

 private:
  static constexpr int32_t kUnbounded = -1;
  struct Range {
    CodeRange range;             // without its codes
    int32_t first = kUnbounded;  // among the constants
    int32_t end = kUnbounded;
  };

  std::vector<Dimension> dimensions_;
  std::vector<std::vector<Constant>> constants_;
  std::vector<Range> ranges_;
  double total_weight_ = 0;
  double unfiltered_weight_ = 0;
};

// Some rows' codes, on scales that tell apart whatever the queries do, and at least `borders` quantiles.
struct Space {
  Space(const KeyQueries& queries, const arrow::RecordBatch& rows, const iceberg::Schema& schema,
        size_t borders);

  // The boxes of consecutive blocks of `order`.
  std::vector<Box> boxes(std::span<const uint32_t> order, std::span<const uint32_t> block_ends) const;

  std::vector<Scale> scales;
  std::vector<Codes> columns;
  std::vector<Point> points;  // the same codes, by row
};

}  // namespace skipstone::layout
