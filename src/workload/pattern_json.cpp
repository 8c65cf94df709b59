#include <algorithm>

#include "base/error.h"
#include "workload/pattern.h"

namespace skipstone::workload {
namespace {

using nlohmann::json;
using Kind = prune::Predicate::Kind;

json range_json(const RangePattern& range) {
  if (range.is_point) return *range.low;
  const auto end = [](std::optional<int> rank) { return rank ? json(*rank) : json(); };
  json stored = json::array({end(range.low), end(range.high)});
  if (range.length) stored.insert(stored.end(), {*range.length, range.step});
  return stored;
}

json filter_json(const FilterPattern& filter) {
  if (filter.kind == Kind::kTrue || filter.kind == Kind::kFalse) return filter.kind == Kind::kTrue;
  json parts = json::array();
  for (const FilterPattern& child : filter.children) parts.push_back(filter_json(child));
  if (filter.kind != Kind::kColumn) return {{filter.kind == Kind::kAnd ? "and" : "or", std::move(parts)}};
  for (const RangePattern& range : filter.ranges) parts.push_back(range_json(range));
  json leaf = {{"field", filter.field_id}, {"ranks", std::move(parts)}};
  if (filter.matches_null) leaf["null"] = true;
  return leaf;
}

int64_t number_in(const json& stored, int64_t least, int64_t most) {
  const auto number = stored.get<int64_t>();
  if (number < least || number > most) fail(ErrorKind::kCorrupt, "A stored pattern is out of range");
  return number;
}

RangePattern read_range(const json& stored) {
  constexpr int64_t kLongestLength = 520;                           // of 65 bits
  constexpr int64_t kLongestStep = int64_t{86400} * 1'000'000'000;  // a day in nanoseconds
  const auto end = [](const json& rank) {
    return rank.is_null() ? std::nullopt : std::optional<int>(number_in(rank, 0, kTopRank));
  };
  if (stored.is_number()) return {.low = end(stored), .high = end(stored), .is_point = true};
  RangePattern range{.low = end(stored.at(0)), .high = end(stored.at(1))};
  if (stored.size() > 2) {
    range.length = number_in(stored.at(2), 0, kLongestLength);
    range.step = number_in(stored.at(3), 1, kLongestStep);
  }
  return range;
}

FilterPattern read_filter(const json& stored, const std::vector<int>& field_ids) {
  if (stored.is_boolean()) return {.kind = stored.get<bool>() ? Kind::kTrue : Kind::kFalse};
  if (const bool is_and = stored.contains("and"); is_and || stored.contains("or")) {
    FilterPattern filter{.kind = is_and ? Kind::kAnd : Kind::kOr};
    for (const json& child : stored.at(is_and ? "and" : "or"))
      filter.children.push_back(read_filter(child, field_ids));
    return filter.children.empty() ? FilterPattern() : filter;
  }
  FilterPattern leaf{.kind = Kind::kColumn,
                     .field_id = stored.at("field").get<int>(),
                     .matches_null = stored.value("null", false)};
  for (const json& range : stored.at("ranks")) leaf.ranges.push_back(read_range(range));
  return std::ranges::binary_search(field_ids, leaf.field_id) ? leaf : FilterPattern();
}

}  // namespace

json to_json(const Patterns& patterns) {
  json stored = json::array();
  for (const QueryPattern& pattern : patterns)
    stored.push_back(json::array({pattern.weight, filter_json(pattern.filter)}));
  return stored;
}

Patterns patterns_from_json(const json& stored, const std::vector<int>& field_ids) {
  Patterns patterns;
  for (const json& pattern : stored) {
    const auto weight = pattern.at(0).get<double>();
    if (weight > 0 && weight <= kMaxWeight)
      patterns.push_back({read_filter(pattern.at(1), field_ids), weight});
  }
  return patterns;
}

}  // namespace skipstone::workload
