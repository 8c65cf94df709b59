#include "stats/histogram.h"

#include <algorithm>

namespace skipstone::stats {
namespace {

// Bytes count from `skipped` on.
double as_number(const Value& value, size_t skipped) {
  if (value.kind() == Value::Kind::kReal) return value.as_real();
  if (value.kind() == Value::Kind::kInteger) return static_cast<double>(value.as_integer());
  if (value.kind() == Value::Kind::kDecimal) return static_cast<double>(value.as_decimal());
  const std::string& bytes = value.as_bytes();
  double number = 0;
  for (size_t i = skipped; i < skipped + 6; ++i)
    number = (256 * number) + (i < bytes.size() ? static_cast<uint8_t>(bytes[i]) : 0);
  return number;
}

double way_between(const Value& low, const Value& value, const Value& high, bool or_equal) {
  size_t shared = 0;
  if (value.kind() == Value::Kind::kBytes) {
    shared = std::ranges::mismatch(low.as_bytes(), high.as_bytes()).in1 - low.as_bytes().begin();
  }
  const double step = value.kind() == Value::Kind::kInteger || value.kind() == Value::Kind::kDecimal ? 1 : 0;
  const double start = as_number(low, shared);
  const double way =
      (as_number(value, shared) - start + (or_equal ? step : 0)) / (as_number(high, shared) - start + step);
  return std::isfinite(way) ? way : 0.5;
}

}  // namespace

Histogram Histogram::of(const WeightedValues& ascending) {
  if (ascending.empty()) return {};
  double total = 0;
  for (const auto& [value, weight] : ascending) total += weight;
  Histogram histogram{{ascending.front().first}};
  double passed = 0;
  for (const auto& [value, weight] : ascending) {
    passed += weight;
    while (histogram.bounds.size() < kBuckets &&
           static_cast<double>(histogram.bounds.size()) * total <= passed * kBuckets) {
      histogram.bounds.push_back(value);
    }
  }
  histogram.bounds.resize(kBuckets + 1, ascending.back().first);
  return histogram;
}

Histogram Histogram::merge(const Histogram& left, double left_rows, const Histogram& right,
                           double right_rows) {
  WeightedValues values;
  for (const auto& [side, rows] : {std::pair(&left, left_rows), std::pair(&right, right_rows)}) {
    const size_t count = side->bounds.size();
    for (size_t i = 0; i < count; ++i) {
      const double buckets = i == 0 || i + 1 == count ? 0.5 : 1;
      values.emplace_back(side->bounds[i], rows * buckets / static_cast<double>(count - 1));
    }
  }
  std::ranges::sort(values, std::less(), &WeightedValues::value_type::first);
  return of(values);
}

double Histogram::share_below(const Value& value, bool or_equal) const {
  const auto above = or_equal ? std::upper_bound(bounds.begin(), bounds.end(), value)
                              : std::lower_bound(bounds.begin(), bounds.end(), value);
  if (above == bounds.begin()) return 0;
  if (above == bounds.end()) return 1;
  const auto whole_buckets = static_cast<double>(above - bounds.begin() - 1);
  return (whole_buckets + way_between(above[-1], value, *above, or_equal)) /
         static_cast<double>(bounds.size() - 1);
}

double Histogram::share_within(const prune::Interval& interval) const {
  const double end = interval.high.is_null() ? 1 : share_below(interval.high, !interval.high_open);
  return std::max(end - (interval.low.is_null() ? 0 : share_below(interval.low, interval.low_open)), 0.0);
}

}  // namespace skipstone::stats
