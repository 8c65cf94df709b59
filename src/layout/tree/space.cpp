#include "layout/tree/space.h"

#include <arrow/record_batch.h>

#include <cmath>

namespace skipstone::layout {
namespace {

using prune::Predicate;

constexpr size_t kMaxClauses = 16;
constexpr size_t kMaxConstantBorders = 8192;
// Each query is rounded to whole units of weight. This leaves room for that in 16 bits.
constexpr double kWeightUnits = 32768;
constexpr size_t kMaxQueries = 8192;

struct KeyRange {
  uint8_t dimension = 0;
  std::optional<Key> first;
  std::optional<Key> end;
};
using Clause = std::vector<KeyRange>;  // any of them
using Clauses = std::vector<Clause>;   // all of them

bool tests_for_null(const Predicate& filter, int field_id) {
  if (filter.kind == Predicate::Kind::kColumn) {
    return filter.field_id == field_id && filter.matches_null;
  }
  return std::ranges::any_of(filter.children,
                             [&](const Predicate& child) { return tests_for_null(child, field_id); });
}

// Clauses past kMaxClauses are dropped, which lets a query read more and never less.
struct NormalForm {
  const std::vector<Dimension>& dimensions;
  const iceberg::Schema& schema;

  std::optional<uint8_t> find(Dimension dimension) const {
    const auto found = std::ranges::find(dimensions, dimension);
    return found == dimensions.end() ? std::nullopt : std::optional<uint8_t>(found - dimensions.begin());
  }

  Clauses of_leaf(const Predicate& leaf) const {
    const std::optional<uint8_t> values = find({leaf.field_id});
    const std::optional<uint8_t> nullness = find({leaf.field_id, true});
    if (!values || (leaf.matches_null && !nullness)) return {};
    Clause clause;
    if (leaf.matches_null)
      clause.push_back({*nullness, key_of(Value::integer(1), {.id = iceberg::TypeId::kBoolean})});
    const iceberg::Type& type = schema.find(leaf.field_id)->type;
    for (const prune::Interval& interval : leaf.values.intervals()) {
      KeyRange& range = clause.emplace_back(KeyRange{*values});
      if (!interval.low.is_null()) range.first = key_of(interval.low, type);
      if (!interval.high.is_null()) range.end = key_of(interval.high, type);
      if (range.first && interval.low_open) range.first = successor(*range.first, has_text_keys(type));
      if (range.end && !interval.high_open) range.end = successor(*range.end, has_text_keys(type));
    }
    return {std::move(clause)};
  }

  Clauses of(const Predicate& filter) const {
    if (filter.kind == Predicate::Kind::kColumn) return of_leaf(filter);
    if (filter.kind != Predicate::Kind::kOr && filter.kind != Predicate::Kind::kFalse) {
      Clauses all;
      for (const Predicate& child : filter.children) std::ranges::move(of(child), std::back_inserter(all));
      all.resize(std::min(all.size(), kMaxClauses));
      return all;
    }
    Clauses any(1);
    for (const Predicate& child : filter.children) {
      Clauses product;
      for (const Clause& right : of(child)) {
        for (size_t left = 0; left < any.size() && product.size() < kMaxClauses; ++left) {
          Clause& both = product.emplace_back(any[left]);
          both.insert(both.end(), right.begin(), right.end());
        }
      }
      any = std::move(product);
    }
    return any;
  }
};

}  // namespace

KeyColumn Dimension::keys_of(const arrow::RecordBatch& rows, const iceberg::Schema& schema) const {
  KeyColumn keys(rows, schema, field_id);
  return is_nullness ? keys.nullness() : keys;
}

std::vector<Dimension> dimensions_for(const workload::Workload& workload, const std::vector<int>& fields) {
  std::vector<Dimension> dimensions;
  dimensions.reserve(fields.size());
  for (const int field_id : fields) dimensions.push_back({field_id});
  for (const int field_id : fields) {
    if (std::ranges::any_of(
            workload, [&](const workload::Query& query) { return tests_for_null(query.filter, field_id); })) {
      dimensions.push_back({field_id, true});
    }
  }
  dimensions.resize(std::min(dimensions.size(), kMaxTreeColumns));
  return dimensions;
}

KeyQueries::KeyQueries(const workload::Workload& workload, std::vector<Dimension> dimensions,
                       const iceberg::Schema& schema)
    : dimensions_(std::move(dimensions)), constants_(dimensions_.size()) {
  struct Use {
    Key key;
    uint32_t range = 0;
    uint16_t weight = 0;
    bool is_end = false;
  };
  std::vector<std::vector<Use>> uses(dimensions_.size());
  const double unit = workload::total_weight(workload) / kWeightUnits;
  const workload::Workload summary =
      workload.size() > kMaxQueries ? workload::summarize(workload, kMaxQueries) : workload::Workload();
  for (const workload::Query& query : summary.empty() ? workload : summary) {
    const auto weight = static_cast<uint16_t>(std::max(1.0, std::round(query.weight / unit)));
    total_weight_ += weight;
    Clauses clauses = NormalForm{dimensions_, schema}.of(query.filter);
    if (clauses.empty()) unfiltered_weight_ += weight;
    if (clauses.empty() || std::ranges::any_of(clauses, &Clause::empty)) continue;
    for (Clause& clause : clauses) {
      for (KeyRange& range : clause) {
        const auto number = static_cast<uint32_t>(ranges_.size());
        if (range.first) uses[range.dimension].push_back({std::move(*range.first), number, weight, false});
        if (range.end) uses[range.dimension].push_back({std::move(*range.end), number, weight, true});
        ranges_.push_back({{.dimension = range.dimension}});
      }
      ranges_.back().range.ends_clause = true;
    }
    ranges_.back().range.weight = weight;
  }
  for (size_t dimension = 0; dimension < uses.size(); ++dimension) {
    std::vector<Constant>& constants = constants_[dimension];
    std::ranges::sort(uses[dimension], {}, &Use::key);
    for (Use& use : uses[dimension]) {
      if (constants.empty() || constants.back().key != use.key) constants.push_back({std::move(use.key)});
      constants.back().weight += use.weight;
      (use.is_end ? ranges_[use.range].end : ranges_[use.range].first) =
          static_cast<int32_t>(constants.size()) - 1;
    }
  }
}

CodeQueries KeyQueries::encode(const std::vector<Scale>& scales) const {
  std::vector<std::vector<std::pair<Code, Code>>> codes(scales.size());
  for (size_t dimension = 0; dimension < scales.size(); ++dimension) {
    for (const Constant& constant : constants_[dimension]) {
      codes[dimension].emplace_back(scales[dimension].code_of(constant.key),
                                    scales[dimension].last_code_below(constant.key));
    }
  }
  CodeQueries queries;
  queries.reserve(ranges_.size());
  for (const auto& [range, first, end] : ranges_) {
    CodeRange& coded = queries.emplace_back(range);
    coded.min_max = first == kUnbounded ? 1 : codes[range.dimension][first].first;
    coded.min_depth = end == kUnbounded ? 1 : kMaxCode - codes[range.dimension][end].second;
  }
  return queries;
}

double KeyQueries::share_read(std::span<const uint16_t> weights, std::span<const uint32_t> block_ends) const {
  if (block_ends.empty() || total_weight_ == 0) return 1;
  double read = 0;
  for (size_t block = 0; block < weights.size(); ++block) {
    read += (unfiltered_weight_ + weights[block]) *
            (block_ends[block] - (block == 0 ? 0 : block_ends[block - 1]));
  }
  return read / total_weight_ / block_ends.back();
}

Space::Space(const KeyQueries& queries, const arrow::RecordBatch& rows, const iceberg::Schema& schema,
             size_t borders) {
  for (const Dimension& dimension : queries.dimensions()) {
    const KeyColumn keys = dimension.keys_of(rows, schema);
    std::vector<Key> all =
        Scale::sampled_borders(keys, std::min(borders, kMaxCode - kMaxConstantBorders - 2));
    const std::vector<KeyQueries::Constant>& constants = queries.constants(scales.size());
    for (const uint32_t i : spread_positions(constants.size(), kMaxConstantBorders))
      all.push_back(constants[i].key);
    columns.push_back(scales.emplace_back(std::move(all), keys.is_text()).encode(keys));
  }
  points.resize(rows.num_rows());
  // In stretches that stay in the cache.
  constexpr size_t kStretch = 1024;
  for (size_t start = 0; start < points.size(); start += kStretch) {
    const size_t count = std::min(kStretch, points.size() - start);
    for (size_t dimension = 0; dimension < columns.size(); ++dimension) {
      const Code* from = &columns[dimension][start];
      auto* to = reinterpret_cast<char*>(&points[start]) + dimension * sizeof(Code);
      for (size_t row = 0; row < count; ++row)
        std::memcpy(to + row * sizeof(Point), from + row, sizeof(Code));
    }
  }
}

std::vector<Box> Space::boxes(std::span<const uint32_t> order, std::span<const uint32_t> block_ends) const {
  std::vector<Box> boxes;
  boxes.reserve(block_ends.size());
  size_t position = 0;
  for (const uint32_t end : block_ends) {
    Box box;
    for (; position < end; ++position) box.add(points[order[position]]);
    boxes.push_back(box);
  }
  return boxes;
}

}  // namespace skipstone::layout
