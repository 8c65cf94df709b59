// A set of non-NULL values of one column, as sorted intervals that neither overlap nor touch.
//
// Every comparison with constants is such a set, and so is any AND, OR or NOT of them. NaN needs no special
// case, being the greatest real. Ends of integer and decimal intervals are always closed.
#pragma once

#include <string>
#include <vector>

#include "base/value.h"

namespace skipstone::prune {

struct Interval {
  Value low;   // NULL: unbounded
  Value high;  // NULL: unbounded
  bool low_open = false;
  bool high_open = false;

  bool is_point() const { return !low.is_null() && low == high; }
  bool operator==(const Interval& other) const = default;
};

class ValueSet {
 public:
  ValueSet() = default;                                // empty
  explicit ValueSet(std::vector<Interval> intervals);  // their union; any order

  static ValueSet everything() { return ValueSet({Interval{}}); }
  static ValueSet equal_to(const Value& value) { return between(value, value); }
  static ValueSet between(const Value& low, const Value& high) { return ValueSet({{low, high}}); }
  static ValueSet less_than(const Value& value) { return ValueSet({{{}, value, false, true}}); }
  static ValueSet at_most(const Value& value) { return between({}, value); }
  static ValueSet greater_than(const Value& value) { return ValueSet({{value, {}, true, false}}); }
  static ValueSet at_least(const Value& value) { return between(value, {}); }
  static ValueSet any_of(const std::vector<Value>& values);
  static ValueSet with_prefix(const std::string& prefix);

  ValueSet complement() const;
  ValueSet intersect(const ValueSet& other) const;
  ValueSet unite(const ValueSet& other) const;

  const std::vector<Interval>& intervals() const { return intervals_; }
  bool empty() const { return intervals_.empty(); }
  bool is_everything() const;
  bool contains(const Value& value) const { return overlaps(value, value); }
  // Whether some, or all, of the values from min to max are in the set. A NULL end is unbounded.
  bool overlaps(const Value& min, const Value& max) const;
  bool covers(const Value& min, const Value& max) const;
  // The members, when there are at most `limit` of them; else nothing.
  std::vector<Value> members(size_t limit) const;

  bool operator==(const ValueSet& other) const = default;

 private:
  std::vector<Interval> intervals_;
};

}  // namespace skipstone::prune
