#include "rewrite/live_constants.h"

#include <arrow/api.h>
#include <arrow/compute/api_vector.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "base/error.h"
#include "iceberg/types/arrow_schema.h"
#include "scan/batch_reader.h"
#include "write/buckets.h"

namespace skipstone::rewrite {
namespace {

using ValuesByField = std::map<int, std::vector<Value>>;

void sort_distinct(std::vector<Value>& values) {
  std::ranges::sort(values, std::less<>());
  values.erase(std::ranges::unique(values).begin(), values.end());
}

void collect_constants(const prune::Predicate& filter, ValuesByField& constants) {
  for (const prune::Predicate& child : filter.children) collect_constants(child, constants);
  if (filter.kind != prune::Predicate::Kind::kColumn) return;
  std::vector<Value>& values = constants[filter.field_id];
  for (const prune::Interval& interval : filter.values.intervals())
    values.insert(values.end(), {interval.low, interval.high});
}

// Of one column's values, those that equal a constant or are the nearest to one on either side. Thread-safe.
class Neighbours {
 public:
  explicit Neighbours(std::vector<Value> constants) : constants_(std::move(constants)) {
    sort_distinct(constants_);
    ranges_.resize(2 * constants_.size() + 1);
  }

  void add(const arrow::Array& values) {
    const std::scoped_lock lock(mutex_);
    for (int64_t row = 0; row < values.length(); ++row) {
      if (values.IsNull(row)) continue;
      const Value value = iceberg::value_at(values, row);
      const auto next = std::ranges::lower_bound(constants_, value, std::less<>());
      auto& [min, max] =
          ranges_[2 * (next - constants_.begin()) + (next != constants_.end() && *next == value)];
      if (min.is_null() || value < min) min = value;
      if (value > max) max = value;
    }
  }

  std::vector<Value> ascending() const {
    std::vector<Value> values;
    for (const auto& [min, max] : ranges_) {
      if (!min.is_null()) values.insert(values.end(), {min, max});
    }
    return values;
  }

 private:
  std::vector<Value> constants_;
  std::mutex mutex_;
  std::vector<std::pair<Value, Value>> ranges_;  // below the first constant, at it, below the second, ...
};

prune::Interval onto(const prune::Interval& interval, const std::vector<Value>& live) {
  auto first = live.begin();
  auto end = live.end();
  if (!interval.low.is_null()) {
    first = interval.low_open ? std::ranges::upper_bound(live, interval.low)
                              : std::ranges::lower_bound(live, interval.low);
  }
  if (!interval.high.is_null()) {
    end = interval.high_open ? std::ranges::lower_bound(live, interval.high)
                             : std::ranges::upper_bound(live, interval.high);
  }
  if (first >= end) {
    first = std::min(first, live.end() - 1);
    end = first + 1;
  }
  return {interval.low.is_null() ? Value() : *first, interval.high.is_null() ? Value() : *(end - 1)};
}

// Not through Predicate's factories: their merging would compute new constants.
void move_constants(prune::Predicate& filter, const ValuesByField& values) {
  for (prune::Predicate& child : filter.children) move_constants(child, values);
  if (filter.kind != prune::Predicate::Kind::kColumn) return;
  const std::vector<Value>& live = values.at(filter.field_id);
  std::vector<prune::Interval> intervals;
  for (const prune::Interval& interval : filter.values.intervals()) {
    intervals.push_back(live.empty() ? prune::Interval() : onto(interval, live));
  }
  filter.values = prune::ValueSet(std::move(intervals));
}

}  // namespace

workload::Workload with_live_constants(workload::Workload workload, const scan::Source& source,
                                       std::span<const table::FileTask> files, const Resources& resources) {
  ValuesByField values;
  for (const workload::Query& query : workload) collect_constants(query.filter, values);
  if (values.empty()) return workload;
  std::map<int, Neighbours> neighbours;
  for (auto& [field_id, constants] : values) neighbours.try_emplace(field_id, std::move(constants));

  const iceberg::Schema columns = write::columns_holding(*source.schema, workload::filtered_fields(workload));
  parallel_for(resources.workers(), files.size(), [&](size_t i) {
    scan::BatchReader(source, files[i]).read({.projection = columns}, [&](const write::Batch& batch) {
      resources.progress->throw_if_cancelled();
      for (auto& [field_id, found] : neighbours) {
        found.add(*check(arrow::compute::Unique(iceberg::scalar_column(*batch, columns, field_id))));
      }
    });
  });
  for (const auto& [field_id, found] : neighbours) values[field_id] = found.ascending();
  for (workload::Query& query : workload) move_constants(query.filter, values);
  return workload;
}

}  // namespace skipstone::rewrite
