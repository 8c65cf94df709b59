#include "prune/ordered_keys.h"

namespace skipstone::prune {
namespace {

template <typename Key, typename KeyOf>
KeyRanges<Key> ranges_of(const ValueSet& values, KeyOf key_of) {
  KeyRanges<Key> ranges;
  for (const Interval& interval : values.intervals()) {
    const Key low = interval.low.is_null() ? ranges.lowest() : key_of(interval.low) + interval.low_open;
    const Key high = interval.high.is_null() ? ranges.highest() : key_of(interval.high) - interval.high_open;
    if (low > high) continue;
    ranges.lows.push_back(low);
    ranges.highs.push_back(high);
  }
  return ranges;
}

bool ends_below(const Interval& interval, std::string_view value) {
  if (interval.high.is_null()) return false;
  const int order = std::string_view(interval.high.as_bytes()).compare(value);
  return order < 0 || (order == 0 && interval.high_open);
}

bool starts_above(const Interval& interval, std::string_view value) {
  if (interval.low.is_null()) return false;
  const int order = std::string_view(interval.low.as_bytes()).compare(value);
  return order > 0 || (order == 0 && interval.low_open);
}

}  // namespace

KeyRanges<int64_t> word_ranges(const ValueSet& integers_or_reals) {
  return ranges_of<int64_t>(integers_or_reals, [](const Value& value) {
    return value.kind() == Value::Kind::kReal ? real_key(value.as_real()) : value.as_integer();
  });
}

KeyRanges<Int128> decimal_ranges(const ValueSet& decimals) {
  return ranges_of<Int128>(decimals, [](const Value& value) { return value.as_decimal(); });
}

const Interval* ByteRanges::first_reaching(std::string_view value) const {
  const auto found =
      std::ranges::partition_point(intervals_, [&](const Interval& each) { return ends_below(each, value); });
  return found == intervals_.end() ? nullptr : &*found;
}

bool ByteRanges::overlaps(std::string_view min, const std::string_view* max) const {
  const Interval* interval = first_reaching(min);
  return interval != nullptr && (max == nullptr || !starts_above(*interval, *max));
}

bool ByteRanges::covers(std::string_view min, const std::string_view* max) const {
  const Interval* interval = first_reaching(min);
  if (interval == nullptr || starts_above(*interval, min)) return false;
  return max == nullptr ? interval->high.is_null() : !ends_below(*interval, *max);
}

}  // namespace skipstone::prune
