#include "rewrite/layout_choice.h"

#include <arrow/api.h>

#include <algorithm>
#include <map>

#include "iceberg/arrow_schema.h"
#include "layout/choose.h"
#include "rewrite/sample.h"
#include "scan/batch_reader.h"
#include "write/target.h"

namespace skipstone::rewrite {
namespace {

using layout::LayoutSpec;
using layout::Method;

layout::Workload usable(const layout::Workload& workload, const write::Target& target) {
  return layout::usable_part(workload, target.schema,
                             layout::skippable_fields(target.schema, target.properties));
}

LayoutSpec named_spec(const OptimizeOptions& options, const iceberg::Schema& schema) {
  const Method method = options.clustering == Clustering::kSort     ? Method::kSort
                        : options.clustering == Clustering::kZOrder ? Method::kZOrder
                                                                    : Method::kHilbert;
  std::vector<std::string> names;
  names.reserve(options.columns.size());
  for (const ClusterColumn& column : options.columns) names.push_back(column.name);
  LayoutSpec spec = LayoutSpec::by_columns(method, names, schema);
  for (size_t i = 0; method == Method::kSort && i < spec.columns.size(); ++i) {
    spec.columns[i].descending = options.columns[i].descending;
    spec.columns[i].nulls_first = options.columns[i].nulls_first;
  }
  return spec;
}

void set_block_sizes(LayoutSpec& spec, const OptimizeOptions& options) {
  spec.row_group_rows = options.row_group_rows.value_or(spec.row_group_rows);
  spec.page_rows = options.page_rows.value_or(spec.page_rows);
}

layout::Choice learn(const table::Table& table, const write::Target& target,
                     std::span<const table::FileTask> files, const OptimizeOptions& options,
                     const Resources& resources) {
  resources.progress->begin("Learning the layout", 0);
  LayoutSpec tree{.method = Method::kLearned, .workload = usable(options.workload, target)};
  set_block_sizes(tree, options);
  const layout::BlockSizes sizes = layout::block_sizes(tree, target.table_rows);
  int64_t rows = 0;
  for (const table::FileTask& file : files) rows += file.file().record_count;
  const layout::Sample sample =
      sample_files(scan::source_of(table), files, layout::filtered_fields(tree.workload),
                   layout::sample_rows_wanted(tree, sizes, rows), resources);
  return layout::choose_layout(tree.workload, sample, sizes, target.sort_order, resources.threads);
}

std::string drift_note(const LayoutSpec& kept, const layout::Workload& recorded) {
  if (kept.workload.empty() || recorded.empty()) return {};
  const double drift = layout::drift(kept.workload, recorded);
  if (drift < layout::kDriftToRelearn) return {};
  return fmt::format(
      "The workload has drifted: {:.0f}% of the filtering is on other columns than the layout was learned "
      "for. "
      "OPTIMIZE ... FOR WORKLOAD learns it again.",
      100 * drift);
}

// Each field's distinct values, ascending.
using LiveValues = std::map<int, std::vector<Value>>;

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
void move_constants(prune::Predicate& filter, const LiveValues& values) {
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

LayoutChoice choose_layout(const table::Table& table, std::span<const table::FileTask> files,
                           const OptimizeOptions& options, const Resources& resources) {
  const write::Target target = write::target_of(table);
  const std::optional<LayoutSpec> kept = write::kept_layout(target);
  LayoutChoice choice{.is_kept = true, .is_asked_for = true};
  if (options.clustering == Clustering::kKept) {
    choice.is_asked_for = options.row_group_rows || options.page_rows;
    choice.is_kept = kept.has_value();
    choice.spec = kept ? kept : write::sorted_layout(target);
    if (!choice.spec && choice.is_asked_for) choice.spec.emplace();
    if (kept) choice.note = drift_note(*kept, usable(options.workload, target));
    if (!kept && target.properties.contains(layout::kLayoutProperty)) {
      choice.note =
          "The kept layout is ignored: its columns are gone, or this version of Skipstone cannot read it.";
    }
  } else if (options.clustering == Clustering::kWorkload) {
    layout::Choice learned = learn(table, target, files, options, resources);
    choice.note = std::move(learned.reason);
    choice.spec = std::move(learned.spec);
    // With nothing to order by, this is a compaction, and whatever layout was kept stays.
    if (choice.spec->field_ids().empty()) {
      OptimizeOptions bare = options;
      bare.clustering = Clustering::kKept;
      LayoutChoice fallback = choose_layout(table, files, bare, resources);
      fallback.note = std::move(choice.note);
      return fallback;
    }
  } else {
    choice.spec = named_spec(options, target.schema);
  }
  if (choice.spec) set_block_sizes(*choice.spec, options);
  choice.is_new =
      choice.is_kept && choice.is_asked_for && (!kept || kept->to_text() != choice.spec->to_text());
  return choice;
}

LayoutSpec with_live_constants(LayoutSpec spec, const table::Table& table, const Resources& resources) {
  constexpr int64_t kSampleRows = 200000;
  spec.workload = usable(spec.workload, write::target_of(table));
  const std::vector<int> fields = layout::filtered_fields(spec.workload);
  const layout::Sample sample =
      sample_files(scan::source_of(table), table.plan().tasks, fields, kSampleRows, resources);
  LiveValues values;
  for (const int field_id : fields) {
    std::vector<Value>& live = values[field_id];
    if (!sample.rows) continue;
    const auto column = iceberg::scalar_column(*sample.rows, sample.schema, field_id);
    for (int64_t row = 0; row < column->length(); ++row) {
      if (column->IsValid(row)) live.push_back(iceberg::value_at(*column, row));
    }
    std::ranges::sort(live, std::less<>());
    live.erase(std::ranges::unique(live).begin(), live.end());
  }
  for (layout::Query& query : spec.workload) move_constants(query.filter, values);
  return spec;
}

}  // namespace skipstone::rewrite
