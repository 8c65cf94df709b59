#include "prune/value_set.h"

#include <algorithm>
#include <limits>
#include <optional>

namespace skipstone::prune {
namespace {

bool is_discrete(const Value& value) {
  return value.kind() == Value::Kind::kInteger || value.kind() == Value::Kind::kDecimal;
}

// The integer or decimal next to `value`, upwards for a step of 1 and downwards for -1, if there is one.
std::optional<Value> neighbour(const Value& value, int step) {
  if (value.kind() == Value::Kind::kInteger) {
    int64_t next = 0;
    if (__builtin_add_overflow(value.as_integer(), step, &next)) return std::nullopt;
    return Value::integer(next);
  }
  Int128 next = 0;
  if (__builtin_add_overflow(value.as_decimal(), step, &next)) return std::nullopt;
  return Value::decimal(next);
}

// Returns false when no value lies beyond the end.
bool close_end(Value& end, bool& open, int inwards) {
  if (open && is_discrete(end)) {
    auto next = neighbour(end, inwards);
    if (!next) return false;
    end = std::move(*next);
    open = false;
  }
  if (end.is_null()) open = false;
  return true;
}

// Returns false when the interval is empty.
bool normalise(Interval& interval) {
  if (interval.low.is_nan() && interval.low_open) return false;
  if (interval.high.is_nan() && !interval.high_open) interval.high = {};
  if (!close_end(interval.low, interval.low_open, 1)) return false;
  if (!close_end(interval.high, interval.high_open, -1)) return false;
  if (interval.low.is_null() || interval.high.is_null()) return true;
  const auto order = interval.low <=> interval.high;
  return order < 0 || (order == 0 && !interval.low_open && !interval.high_open);
}

bool starts_before(const Interval& left, const Interval& right) {
  const auto order = left.low <=> right.low;
  return order < 0 || (order == 0 && !left.low_open && right.low_open);
}

bool ends_before(const Interval& left, const Interval& right) {
  if (left.high.is_null() || right.high.is_null()) return !left.high.is_null();
  const auto order = left.high <=> right.high;
  return order < 0 || (order == 0 && left.high_open && !right.high_open);
}

// Whether no value lies between the end of `first` and the start of `second`, which starts no earlier.
bool reaches(const Interval& first, const Interval& second) {
  if (first.high.is_null() || second.low.is_null()) return true;
  const auto order = first.high <=> second.low;
  if (order != 0) return order > 0 || (is_discrete(first.high) && neighbour(first.high, 1) == second.low);
  return !first.high_open || !second.low_open;
}

bool lies_below(const Interval& interval, const Value& value) {
  if (interval.high.is_null() || value.is_null()) return false;
  const auto order = interval.high <=> value;
  return order < 0 || (order == 0 && interval.high_open);
}

bool lies_above(const Interval& interval, const Value& value) {
  if (interval.low.is_null() || value.is_null()) return false;
  const auto order = interval.low <=> value;
  return order > 0 || (order == 0 && interval.low_open);
}

const Interval* first_not_below(const std::vector<Interval>& intervals, const Value& value) {
  const auto found =
      std::ranges::partition_point(intervals, [&](const Interval& each) { return lies_below(each, value); });
  return found == intervals.end() ? nullptr : &*found;
}

}  // namespace

ValueSet::ValueSet(std::vector<Interval> intervals) {
  std::vector<Interval> filled;
  filled.reserve(intervals.size());
  for (Interval& interval : intervals) {
    if (normalise(interval)) filled.push_back(std::move(interval));
  }
  std::ranges::sort(filled, starts_before);
  for (Interval& interval : filled) {
    if (intervals_.empty() || !reaches(intervals_.back(), interval)) {
      intervals_.push_back(std::move(interval));
    } else if (ends_before(intervals_.back(), interval)) {
      intervals_.back().high = std::move(interval.high);
      intervals_.back().high_open = interval.high_open;
    }
  }
}

ValueSet ValueSet::any_of(const std::vector<Value>& values) {
  std::vector<Interval> points;
  points.reserve(values.size());
  for (const Value& value : values) {
    if (!value.is_null()) points.push_back({value, value});
  }
  return ValueSet(std::move(points));
}

ValueSet ValueSet::with_prefix(const std::string& prefix) {
  std::string after = prefix;
  while (!after.empty() && after.back() == '\xff') after.pop_back();
  if (after.empty()) return at_least(Value::bytes(prefix));
  after.back() = static_cast<char>(static_cast<unsigned char>(after.back()) + 1);
  return ValueSet({{Value::bytes(prefix), Value::bytes(after), false, true}});
}

ValueSet ValueSet::complement() const {
  std::vector<Interval> gaps;
  Interval gap;
  for (const Interval& interval : intervals_) {
    if (!interval.low.is_null()) gaps.push_back({gap.low, interval.low, gap.low_open, !interval.low_open});
    if (interval.high.is_null()) return ValueSet(std::move(gaps));
    gap = {interval.high, {}, !interval.high_open, false};
  }
  gaps.push_back(std::move(gap));
  return ValueSet(std::move(gaps));
}

ValueSet ValueSet::intersect(const ValueSet& other) const {
  std::vector<Interval> shared;
  auto left = intervals_.begin();
  auto right = other.intervals_.begin();
  while (left != intervals_.end() && right != other.intervals_.end()) {
    const Interval& starts_last = starts_before(*left, *right) ? *right : *left;
    auto& ends_first = ends_before(*left, *right) ? left : right;
    shared.push_back({starts_last.low, ends_first->high, starts_last.low_open, ends_first->high_open});
    ++ends_first;
  }
  return ValueSet(std::move(shared));
}

ValueSet ValueSet::unite(const ValueSet& other) const {
  std::vector<Interval> both = intervals_;
  both.insert(both.end(), other.intervals_.begin(), other.intervals_.end());
  return ValueSet(std::move(both));
}

bool ValueSet::is_everything() const {
  return intervals_.size() == 1 && intervals_[0].low.is_null() && intervals_[0].high.is_null();
}

bool ValueSet::overlaps(const Value& min, const Value& max) const {
  const Interval* interval = first_not_below(intervals_, min);
  return interval != nullptr && !lies_above(*interval, max);
}

bool ValueSet::covers(const Value& min, const Value& max) const {
  const Interval* interval = first_not_below(intervals_, min);
  if (interval == nullptr) return false;
  return (min.is_null() ? interval->low.is_null() : !lies_above(*interval, min)) &&
         (max.is_null() ? interval->high.is_null() : !lies_below(*interval, max));
}

std::vector<Value> ValueSet::members(size_t limit) const {
  std::vector<Value> found;
  for (const Interval& interval : intervals_) {
    const bool only_nan = interval.low.is_nan();
    if (!only_nan && !interval.is_point() && !(is_discrete(interval.low) && is_discrete(interval.high))) {
      return {};
    }
    for (Value member = interval.low;; member = *neighbour(member, 1)) {
      if (found.size() == limit) return {};
      found.push_back(member);
      if (only_nan || member == interval.high) break;
    }
  }
  return found;
}

}  // namespace skipstone::prune
