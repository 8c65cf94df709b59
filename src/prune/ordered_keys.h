// A ValueSet as closed intervals of plain keys, for testing many values or bounds quickly.
//
// Integers are their own keys, reals become integers of the same order, and bytes stay bytes.
#pragma once

#include <algorithm>
#include <bit>
#include <limits>
#include <string_view>
#include <vector>

#include "prune/value_set.h"

namespace skipstone::prune {

constexpr int64_t kNanKey = std::numeric_limits<int64_t>::max();

inline int64_t real_key(double value) {
  if (value != value) return kNanKey;  // NOLINT(misc-redundant-expression): std::isnan does not vectorise
  const auto bits = std::bit_cast<int64_t>(value);
  return bits < 0 ? -(bits & kNanKey) : bits;
}

inline double real_of_key(int64_t key) {
  return key < 0 ? -std::bit_cast<double>(-key) : std::bit_cast<double>(key);
}

template <typename Key>
struct KeyRanges {
  std::vector<Key> lows;
  std::vector<Key> highs;

  Key lowest() const { return std::numeric_limits<Key>::min(); }
  Key highest() const { return std::numeric_limits<Key>::max(); }
  bool overlaps(Key min, Key max) const {
    const size_t at = first_reaching(min);
    return at < lows.size() && lows[at] <= max;
  }
  bool covers(Key min, Key max) const {
    const size_t at = first_reaching(min);
    return at < lows.size() && lows[at] <= min && max <= highs[at];
  }

 private:
  size_t first_reaching(Key key) const { return std::ranges::lower_bound(highs, key) - highs.begin(); }
};

KeyRanges<int64_t> word_ranges(const ValueSet& integers_or_reals);
KeyRanges<Int128> decimal_ranges(const ValueSet& decimals);

// Refers to the set, which must outlive it.
class ByteRanges {
 public:
  explicit ByteRanges(const ValueSet& bytes) : intervals_(bytes.intervals()) {}

  // A null `max` is unbounded.
  bool overlaps(std::string_view min, const std::string_view* max) const;
  bool covers(std::string_view min, const std::string_view* max) const;
  bool contains(std::string_view value) const { return overlaps(value, &value); }

 private:
  const Interval* first_reaching(std::string_view value) const;

  const std::vector<Interval>& intervals_;
};

}  // namespace skipstone::prune
