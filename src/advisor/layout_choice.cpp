#include "advisor/layout_choice.h"

#include "advisor/choose.h"
#include "rewrite/sample.h"
#include "scan/batch_reader.h"
#include "table/transaction.h"
#include "write/target.h"

namespace skipstone::advisor {
namespace {

using layout::LayoutSpec;
using layout::Method;
using rewrite::LayoutChoice;

workload::Workload usable(const workload::Workload& workload, const write::Target& target) {
  return workload::usable_part(workload, target.schema,
                               workload::skippable_fields(target.schema, target.properties));
}

LayoutSpec named_spec(const rewrite::OptimizeOptions& options, const iceberg::Schema& schema) {
  const Method method = options.clustering == rewrite::Clustering::kSort     ? Method::kSort
                        : options.clustering == rewrite::Clustering::kZOrder ? Method::kZOrder
                                                                             : Method::kHilbert;
  std::vector<std::string> names;
  names.reserve(options.columns.size());
  for (const rewrite::ClusterColumn& column : options.columns) names.push_back(column.name);
  LayoutSpec spec = LayoutSpec::by_columns(method, names, schema);
  for (size_t i = 0; method == Method::kSort && i < spec.columns.size(); ++i) {
    spec.columns[i].descending = options.columns[i].descending;
    spec.columns[i].nulls_first = options.columns[i].nulls_first;
  }
  return spec;
}

layout::Sample sample_for(const workload::Workload& workload, const table::Table& table,
                          std::span<const table::FileTask> files, const Resources& resources) {
  constexpr int64_t kMaxRowsRead = int64_t{4} << 20;
  return rewrite::sample_files(scan::source_of(table), files, workload::filtered_fields(workload),
                               kRowsToChooseOn, resources, kMaxRowsRead);
}

bool has_constants(const LayoutSpec& stored) { return !stored.workload.empty(); }

// Whether they differ in nothing but the sample that their patterns were derived from.
bool is_same_layout(const LayoutSpec& left, const LayoutSpec& right) {
  return std::tie(left.method, left.columns, left.row_group_rows, left.page_rows) ==
             std::tie(right.method, right.columns, right.row_group_rows, right.page_rows) &&
         workload::resemble(left.patterns, right.patterns);
}

std::string drift_note(const LayoutSpec& kept, const workload::Workload& recorded) {
  if (kept.outline().empty() || recorded.empty()) return {};
  const double drift = workload::drift(kept.outline(), recorded);
  if (drift < workload::kDriftToRelearn) return {};
  return fmt::format(
      "The workload has drifted: {:.0f}% of the filtering is on other columns than the layout was learned "
      "for. "
      "OPTIMIZE ... FOR WORKLOAD learns it again.",
      100 * drift);
}

}  // namespace

LayoutChoice choose_layout(const table::Table& table, std::span<const table::FileTask> files,
                           const rewrite::OptimizeOptions& options, const Resources& resources) {
  const write::Target target = write::target_of(table);
  std::optional<LayoutSpec> kept = write::kept_layout(target);
  if (kept && has_constants(*kept))
    kept->derive_patterns(target.schema, sample_for(kept->workload, table, files, resources));
  const workload::Workload workload = usable(options.workload, target);
  LayoutChoice choice{.is_kept = true, .is_asked_for = true};
  if (options.clustering == rewrite::Clustering::kWorkload && !workload::filtered_fields(workload).empty()) {
    resources.progress->begin("Learning the layout", 0);
    const layout::Sample sample = sample_for(workload, table, files, resources);
    Choice learned = learn_layout(workload, sample, !target.spec.is_unpartitioned(), resources.workers());
    choice.note = std::move(learned.reason);
    choice.spec = std::move(learned.spec);
    choice.spec->derive_patterns(target.schema, sample);
  } else if (options.clustering == rewrite::Clustering::kWorkload ||
             options.clustering == rewrite::Clustering::kKept) {
    // With nothing to learn from, whatever layout was kept stays.
    choice.is_asked_for = options.row_group_rows || options.page_rows;
    choice.is_kept = kept.has_value();
    choice.spec = kept ? kept : write::sorted_layout(target);
    if (!choice.spec && choice.is_asked_for) choice.spec.emplace();
    if (options.clustering == rewrite::Clustering::kWorkload) {
      choice.note = fmt::format("Nothing was learned, because {}.",
                                workload.empty() ? "there are no queries to learn from"
                                                 : "no query has a filter that min/max statistics could use");
    } else if (kept) {
      choice.note = drift_note(*kept, workload);
    } else if (target.properties.contains(layout::kLayoutProperty)) {
      choice.note =
          "The kept layout is ignored: its columns are gone, or this version of Skipstone cannot read it.";
    }
    // A rewrite in parts begins with the files that queries read most.
    if (kept && workload.empty() && (options.max_rewrite || options.partial_progress))
      choice.spec->workload = queries_of(*kept, table, files, resources);
  } else {
    choice.spec = named_spec(options, target.schema);
  }
  if (!choice.spec) return choice;
  choice.spec->row_group_rows = options.row_group_rows.value_or(choice.spec->row_group_rows);
  choice.spec->page_rows = options.page_rows.value_or(choice.spec->page_rows);
  choice.is_new = choice.is_kept && !(kept && is_same_layout(*choice.spec, *kept));
  return choice;
}

workload::Workload queries_of(const LayoutSpec& kept, const table::Table& table,
                              std::span<const table::FileTask> files, const Resources& resources) {
  if (!kept.workload.empty() || kept.patterns.empty()) return kept.workload;
  return kept.queries_for(sample_for(kept.outline(), table, files, resources));
}

table::TablePtr drop_layout_constants(table::TablePtr table, const Resources& resources) {
  const std::string stored = table->property(layout::kLayoutProperty);
  if (!LayoutSpec::may_hold_constants(stored)) return table;
  // One that can no longer be read, since its columns are gone, is of no more use.
  std::optional<LayoutSpec> kept = LayoutSpec::from_text(stored, table->schema());
  if (kept) {
    const table::ScanPlan plan = table->plan({}, {.threads = resources.threads});
    kept->derive_patterns(table->schema(), sample_for(kept->workload, *table, plan.tasks, resources));
  }
  table::Transaction transaction(std::move(table));
  transaction.update_metadata([&](iceberg::TableMetadata& metadata) {
    const auto current = metadata.properties.find(layout::kLayoutProperty);
    if (current == metadata.properties.end() || current->second != stored)
      return;  // another writer came first
    if (kept) {
      current->second = kept->to_text();
    } else {
      metadata.properties.erase(current);
    }
  });
  table = transaction.commit();
  if (table->catalog()->writes_own_metadata() ||
      !table->boolean_property("write.metadata.delete-after-commit.enabled", true))
    return table;
  // The earlier metadata files hold the constants too. A commit removes those that leave its log.
  table::Transaction forgetting(std::move(table));
  forgetting.update_metadata([](iceberg::TableMetadata& metadata) { metadata.metadata_log.clear(); });
  return forgetting.commit();
}

rewrite::OptimizeResult optimize(const table::Table& table, const rewrite::OptimizeOptions& options,
                                 const Resources& resources) {
  const auto choose = [&](std::span<const table::FileTask> files) {
    return choose_layout(table, files, options, resources);
  };
  return rewrite::optimize(table, options, choose, resources);
}

}  // namespace skipstone::advisor
