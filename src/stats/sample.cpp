#include "stats/sample.h"

#include <algorithm>

#include "base/vectorised.h"
#include "scan/rows/row_filter.h"

namespace skipstone::stats {
namespace {

using prune::Predicate;

constexpr size_t kFewRanges = 16;

SKIPSTONE_VECTORISED void mark_range(const uint16_t* codes, size_t count, uint16_t first, uint16_t width,
                                     uint8_t* __restrict passes) {
  for (size_t i = 0; i < count; ++i) passes[i] |= static_cast<uint16_t>(codes[i] - first) < width;
}

std::vector<uint8_t> test_leaf(const Predicate& leaf, const SampleColumn& column) {
  const std::vector<Value>& values = column.values;
  const auto place = [&](const Value& value, bool after) -> size_t {
    return (after ? std::upper_bound(values.begin(), values.end(), value)
                  : std::lower_bound(values.begin(), values.end(), value)) -
           values.begin();
  };
  std::vector<std::pair<size_t, size_t>> ranges;
  if (leaf.matches_null) ranges.emplace_back(0, place(Value(), true));
  for (const prune::Interval& interval : leaf.values.intervals()) {
    const size_t begin = place(interval.low, interval.low_open || interval.low.is_null());
    const size_t end = interval.high.is_null() ? values.size() : place(interval.high, !interval.high_open);
    if (begin < end) ranges.emplace_back(begin, end);
  }
  std::vector<uint8_t> passes(column.codes.size());
  if (ranges.size() <= kFewRanges) {
    for (const auto& [begin, end] : ranges)
      mark_range(column.codes.data(), passes.size(), begin, end - begin, passes.data());
    return passes;
  }
  std::vector<uint8_t> by_code(values.size());
  for (const auto& [begin, end] : ranges) std::fill(by_code.data() + begin, by_code.data() + end, 1);
  std::ranges::transform(column.codes, passes.begin(), [&](uint16_t code) { return by_code[code]; });
  return passes;
}

}  // namespace

SampleColumn SampleColumn::of(std::vector<Value> rows) {
  // Most columns have few values, so only the distinct ones are sorted.
  std::unordered_map<Value, uint16_t> codes(rows.size());
  std::vector<const uint16_t*> code_of_row;
  for (Value& value : rows) code_of_row.push_back(&codes[std::move(value)]);
  std::vector<std::pair<const Value, uint16_t>*> distinct;
  for (auto& entry : codes) distinct.push_back(&entry);
  std::ranges::sort(distinct, [](const auto* left, const auto* right) { return left->first < right->first; });
  SampleColumn column;
  for (auto* entry : distinct) {
    entry->second = column.values.size();
    column.values.push_back(entry->first);
  }
  for (const uint16_t* code : code_of_row) column.codes.push_back(*code);
  return column;
}

const SampleColumn& EncodedSample::column(int field_id) const {
  const Slot& slot = columns_.at(field_id);
  const std::scoped_lock lock(mutex_);
  if (!slot.column) slot.column = slot.make();
  return *slot.column;
}

std::vector<uint8_t> EncodedSample::test(const Predicate& predicate) const {
  if (predicate.kind == Predicate::Kind::kColumn) return test_leaf(predicate, column(predicate.field_id));
  if (predicate.children.empty())
    return std::vector<uint8_t>(rows_, predicate.kind == Predicate::Kind::kTrue ? 1 : 0);
  std::vector<uint8_t> passes = test(predicate.children[0]);
  for (size_t i = 1; i < predicate.children.size(); ++i) {
    scan::combine_masks(predicate.kind == Predicate::Kind::kAnd, test(predicate.children[i]).data(), rows_,
                        passes.data());
  }
  return passes;
}

}  // namespace skipstone::stats
