// Queries without their constants: what a table's metadata may keep of a workload.
//
// A constant can be somebody's address, and metadata is widely readable and long-lived. So a pattern keeps a
// filter's shape and, in place of each constant, its rank among the column's values. Given the values of any
// rows, it turns back into a query that selects about the same part of them.
#pragma once

#include <cstdint>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <vector>

#include "workload/workload.h"

namespace skipstone::workload {

// Evenly drawn values of each field, ascending, without NULLs. A field with no such value is absent.
using Distributions = std::map<int, std::vector<Value>>;

// Ranks run from 0, the least value, to this, the greatest.
constexpr int kTopRank = 10000;

// A point, or a range of one column's values.
//
// Rows that are written later may cover far less of a column than the table did, as one day's rows do of its
// dates. A rank would shrink the range with them, so some ranges also keep a rough length:
//
//   on whole numbers and times, with two ends    the distance between the ends
//   on times, with one end                       the distance from that end to the latest time
struct RangePattern {
  std::optional<int> low;  // a rank; absent when the range has no such end
  std::optional<int> high;
  bool is_point = false;
  std::optional<int> length;  // 2^(length / 8) - 1 steps
  int64_t step = 1;           // a day, say, where a timestamp is compared with midnights

  bool operator==(const RangePattern& other) const = default;
};

// Mirrors prune::Predicate, and has no opaque leaf.
struct FilterPattern {
  prune::Predicate::Kind kind = prune::Predicate::Kind::kTrue;
  int field_id = 0;
  std::vector<RangePattern> ranges;
  bool matches_null = false;
  std::vector<FilterPattern> children;

  bool operator==(const FilterPattern& other) const = default;
};

struct QueryPattern {
  FilterPattern filter;
  double weight = 1;

  bool operator==(const QueryPattern& other) const = default;
};

using Patterns = std::vector<QueryPattern>;

// One pattern for each query, in order. `workload` has been through usable_part().
Patterns patterns_of(const Workload& workload, const iceberg::Schema& schema, const Distributions& values);
// A test of a field that `values` lacks passes every row.
Workload instantiate(const Patterns& patterns, const Distributions& values);
// One query for each pattern, in order, of which only the fields and the weight mean anything.
Workload outline(const Patterns& patterns);
// Whether they differ by no more than two samples of the same rows would make them.
bool resemble(const Patterns& left, const Patterns& right);

// The stored form. Whoever stores it has a version.
//
//   patterns  [[weight, filter]...]
//   filter    true | false | {"and": [filter...]} | {"or": [filter...]}
//             | {"field": id, "ranks": [range...], "null": true}                 "null" is optional
//   range     a rank | [low, high] | [low, high, length, step]                   an absent end is null
nlohmann::json to_json(const Patterns& patterns);
// Leaves out tests of fields other than `field_ids`, which are sorted. Throws a std::exception unless
// `stored` has the form above. Its nesting must already be bounded.
Patterns patterns_from_json(const nlohmann::json& stored, const std::vector<int>& field_ids);

}  // namespace skipstone::workload
