#include "workload/pattern.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <set>

namespace skipstone::workload {
namespace {

using iceberg::TypeId;
using prune::Interval;
using prune::Predicate;
using Values = std::vector<Value>;

// Lengths are kept to within 5%, which is too rough to give a constant away.
constexpr double kLengthsPerDoubling = 8;
constexpr int kLengthsPerMargin = 16;

int length_of(Int128 steps) {
  const auto distance = static_cast<double>(std::max<Int128>(steps, 0));
  return static_cast<int>(std::lround(kLengthsPerDoubling * std::log2(distance + 1)));
}

Int128 distance_of(const RangePattern& range) {
  return static_cast<Int128>(std::round(std::exp2(*range.length / kLengthsPerDoubling) - 1)) * range.step;
}

int64_t ticks_per_second(TypeId type) {
  if (type == TypeId::kTimestamp || type == TypeId::kTimestampTz) return 1'000'000;
  return type == TypeId::kTimestampNs || type == TypeId::kTimestampTzNs ? 1'000'000'000 : 0;
}

// The largest of a day, an hour and a minute on which a timestamp's range begins or, lacking that, ends.
int64_t step_of(const Interval& interval, TypeId type) {
  const Int128 border =
      interval.low.is_null() ? Int128{interval.high.as_integer()} + 1 : interval.low.as_integer();
  for (const int64_t seconds : {86400, 3600, 60}) {
    const int64_t step = seconds * ticks_per_second(type);
    if (step > 0 && border % step == 0) return step;
  }
  return 1;
}

// The middle of the rows that hold the value at `place`, so that another sample finds the same value there.
int rank_at(const Values& values, ptrdiff_t place) {
  const Value& value = values[std::clamp<ptrdiff_t>(place, 0, std::ssize(values) - 1)];
  const auto [first, end] = std::equal_range(values.begin(), values.end(), value);
  return static_cast<int>(kTopRank * ((first - values.begin()) + (end - values.begin())) /
                          (2 * std::ssize(values)));
}

const Value& value_at(const Values& values, int rank) {
  return values[std::min(values.size() - 1, rank * values.size() / kTopRank)];
}

RangePattern pattern_of(const Interval& interval, const iceberg::Type& type, const Values& values) {
  // How many values lie below `end` or, with `or_equal`, not above it.
  const auto count_below = [&](const Value& end, bool or_equal) {
    return (or_equal ? std::upper_bound(values.begin(), values.end(), end)
                     : std::lower_bound(values.begin(), values.end(), end)) -
           values.begin();
  };
  RangePattern range{.is_point = interval.is_point()};
  if (!interval.low.is_null()) range.low = rank_at(values, count_below(interval.low, interval.low_open));
  if (range.is_point) {
    range.high = range.low;
  } else if (!interval.high.is_null()) {
    range.high =
        std::max(range.low.value_or(0), rank_at(values, count_below(interval.high, !interval.high_open) - 1));
  }
  if (range.is_point || type.value_kind() != Value::Kind::kInteger || (!range.low && !range.high))
    return range;

  const bool is_time = type.id == TypeId::kDate || ticks_per_second(type.id) > 0;
  if (!is_time && !(range.low && range.high)) return range;
  const Value& from = range.low ? interval.low : interval.high;
  const Value& to = range.low && range.high ? interval.high : values.back();
  range.step = step_of(interval, type.id);
  range.length = length_of((Int128{to.as_integer()} - from.as_integer()) / range.step);
  return range;
}

Value whole_number(Int128 number) {
  return Value::integer(static_cast<int64_t>(std::clamp<Int128>(number, INT64_MIN, INT64_MAX)));
}

Int128 round_down(Int128 number, int64_t step) { return number - ((number % step) + step) % step; }

Interval interval_of(const RangePattern& range, const Values& values) {
  if (!range.length || values.back().kind() != Value::Kind::kInteger) {
    return {range.low ? value_at(values, *range.low) : Value(),
            range.high ? value_at(values, *range.high) : Value()};
  }
  if (range.low && range.high) {
    const Int128 low =
        round_down(Int128{value_at(values, *range.low).as_integer()} + range.step / 2, range.step);
    return {whole_number(low), whole_number(low + distance_of(range) + range.step - 1)};
  }
  // The length is rough, so within its margin the rank says better where the end is.
  const Int128 latest = values.back().as_integer();
  const Int128 margin = distance_of(range) / kLengthsPerMargin;
  const Int128 by_rank = value_at(values, range.low ? *range.low : *range.high).as_integer();
  const Int128 by_length = latest - distance_of(range);
  const bool agree = by_length - margin - range.step <= by_rank && by_rank <= by_length + margin;
  const Int128 border = round_down(agree ? by_rank + range.step / 2 : by_length, range.step);
  if (range.low) return {whole_number(border), {}};
  return {{}, whole_number(range.step > 1 ? border - 1 : border)};
}

void visit_intervals(const Predicate& filter, const std::function<void(int, const Interval&)>& visit) {
  for (const Predicate& child : filter.children) visit_intervals(child, visit);
  for (const Interval& interval : filter.values.intervals()) visit(filter.field_id, interval);
}

// Where no test of a field meets its rows, the queries ask for values that have yet to arrive. Their
// constants are then ranked among themselves, which spreads them over whatever rows come.
Distributions ranking_values(const Workload& workload, const Distributions& values) {
  Distributions ranking;
  std::set<int> met;
  for (const Query& query : workload) {
    visit_intervals(query.filter, [&](int field_id, const Interval& interval) {
      for (const Value& end : {interval.low, interval.high}) {
        if (!end.is_null()) ranking[field_id].push_back(end);
      }
      const auto rows = values.find(field_id);
      // A test for rare values, such as `delay > 300`, may miss the sample too. It keeps its extreme rank.
      if (rows != values.end() &&
          (interval.low.is_null() || interval.high.is_null() ||
           (interval.low <= rows->second.back() && interval.high >= rows->second.front()))) {
        met.insert(field_id);
      }
    });
  }
  for (auto& [field_id, constants] : ranking) {
    if (met.contains(field_id)) {
      constants = values.at(field_id);
    } else {
      std::ranges::sort(constants, std::less());
    }
  }
  return ranking;
}

FilterPattern pattern_of(const Predicate& filter, const iceberg::Schema& schema,
                         const Distributions& values) {
  FilterPattern pattern{
      .kind = filter.kind, .field_id = filter.field_id, .matches_null = filter.matches_null};
  for (const Predicate& child : filter.children)
    pattern.children.push_back(pattern_of(child, schema, values));
  for (const Interval& interval : filter.values.intervals()) {
    pattern.ranges.push_back(
        filter.values.is_everything()
            ? RangePattern()
            : pattern_of(interval, schema.find(filter.field_id)->type, values.at(filter.field_id)));
  }
  return pattern;
}

Predicate filter_of(const FilterPattern& pattern, const Distributions& values) {
  if (pattern.kind == Predicate::Kind::kColumn) {
    const auto found = values.find(pattern.field_id);
    if (found == values.end() && !pattern.ranges.empty()) return Predicate::always();
    std::vector<Interval> intervals;
    for (const RangePattern& range : pattern.ranges) intervals.push_back(interval_of(range, found->second));
    return Predicate::column(pattern.field_id, prune::ValueSet(std::move(intervals)), pattern.matches_null);
  }
  if (pattern.children.empty()) return {.kind = pattern.kind};
  std::vector<Predicate> children;
  for (const FilterPattern& child : pattern.children) children.push_back(filter_of(child, values));
  return pattern.kind == Predicate::Kind::kAnd ? Predicate::all_of(std::move(children))
                                               : Predicate::any_of(std::move(children));
}

Predicate outline_of(const FilterPattern& pattern) {
  Predicate filter{.kind = pattern.kind, .field_id = pattern.field_id};
  for (const FilterPattern& child : pattern.children) filter.children.push_back(outline_of(child));
  return filter;
}

// Sums up how far apart the ranks and lengths of filters of the same shape are.
struct Difference {
  double total = 0;
  double count = 0;

  bool add(const RangePattern& left, const RangePattern& right) {
    constexpr double kLongestLength = 64 * kLengthsPerDoubling;
    total += static_cast<double>(std::abs(left.low.value_or(0) - right.low.value_or(0)) +
                                 std::abs(left.high.value_or(0) - right.high.value_or(0))) /
             kTopRank;
    total += std::abs(left.length.value_or(0) - right.length.value_or(0)) / kLongestLength;
    ++count;
    return left.is_point == right.is_point && left.low.has_value() == right.low.has_value() &&
           left.high.has_value() == right.high.has_value();
  }

  bool add(const FilterPattern& left, const FilterPattern& right) {
    const auto each = [this](const auto& one, const auto& other) { return add(one, other); };
    return left.kind == right.kind && left.field_id == right.field_id &&
           left.matches_null == right.matches_null && std::ranges::equal(left.ranges, right.ranges, each) &&
           std::ranges::equal(left.children, right.children, each);
  }
};

}  // namespace

Patterns patterns_of(const Workload& workload, const iceberg::Schema& schema, const Distributions& values) {
  const Distributions ranking = ranking_values(workload, values);
  Patterns patterns;
  for (const Query& query : workload) {
    // Rounded, so that a weight which has only faded for a moment stays the same.
    patterns.push_back(
        {pattern_of(query.filter, schema, ranking), std::stod(fmt::format("{:.3g}", query.weight))});
  }
  return patterns;
}

Workload instantiate(const Patterns& patterns, const Distributions& values) {
  Workload workload;
  for (const QueryPattern& pattern : patterns)
    workload.push_back({filter_of(pattern.filter, values), pattern.weight});
  return merge_equal(std::move(workload));
}

Workload outline(const Patterns& patterns) {
  Workload workload;
  for (const QueryPattern& pattern : patterns)
    workload.push_back({outline_of(pattern.filter), pattern.weight});
  return workload;
}

bool resemble(const Patterns& left, const Patterns& right) {
  constexpr double kSamplingError = 0.03;
  Difference difference;
  const auto alike = [&](const QueryPattern& one, const QueryPattern& other) {
    return one.weight == other.weight && difference.add(one.filter, other.filter);
  };
  return std::ranges::equal(left, right, alike) && difference.total <= kSamplingError * difference.count;
}

}  // namespace skipstone::workload
