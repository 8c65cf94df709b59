#include "advisor/layout_choice.h"

#include "advisor/choose.h"
#include "rewrite/live_constants.h"
#include "rewrite/sample.h"
#include "scan/batch_reader.h"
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

Choice learn(const table::Table& table, const write::Target& target, std::span<const table::FileTask> files,
             const rewrite::OptimizeOptions& options, const Resources& resources) {
  resources.progress->begin("Learning the layout", 0);
  const workload::Workload workload = usable(options.workload, target);
  constexpr int64_t kMaxRowsRead = int64_t{4} << 20;
  const layout::Sample sample =
      rewrite::sample_files(scan::source_of(table), files, workload::filtered_fields(workload),
                            kRowsToChooseOn, resources, kMaxRowsRead);
  return choose_layout(workload, sample, target.sort_order, !target.spec.is_unpartitioned(),
                       resources.workers());
}

// False only if every snapshot that the table ever had is an ancestor of the current one, and removed no row.
bool may_have_lost_rows(const iceberg::TableMetadata& metadata) {
  if (metadata.format_version < 2 || std::ssize(metadata.snapshots) != metadata.last_sequence_number)
    return true;
  std::optional<int64_t> parent;
  for (const iceberg::Snapshot& snapshot : metadata.snapshots) {
    if (snapshot.parent_id != parent || (snapshot.operation != "append" && snapshot.operation != "replace"))
      return true;
    parent = snapshot.snapshot_id;
  }
  return parent != metadata.current_snapshot_id;
}

std::string drift_note(const LayoutSpec& kept, const workload::Workload& recorded) {
  if (kept.workload.empty() || recorded.empty()) return {};
  const double drift = workload::drift(kept.workload, recorded);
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
  const std::optional<LayoutSpec> kept = write::kept_layout(target);
  LayoutChoice choice{.is_kept = true, .is_asked_for = true};
  if (options.clustering == rewrite::Clustering::kKept) {
    choice.is_asked_for = options.row_group_rows || options.page_rows;
    choice.is_kept = kept.has_value();
    choice.spec = kept ? kept : write::sorted_layout(target);
    if (!choice.spec && choice.is_asked_for) choice.spec.emplace();
    if (kept) choice.note = drift_note(*kept, usable(options.workload, target));
    if (!kept && target.properties.contains(layout::kLayoutProperty)) {
      choice.note =
          "The kept layout is ignored: its columns are gone, or this version of Skipstone cannot read it.";
    }
  } else if (options.clustering == rewrite::Clustering::kWorkload) {
    Choice learned = learn(table, target, files, options, resources);
    choice.note = std::move(learned.reason);
    choice.spec = std::move(learned.spec);
    // With nothing to order by, this is a compaction, and whatever layout was kept stays.
    if (choice.spec->field_ids().empty()) {
      rewrite::OptimizeOptions bare = options;
      bare.clustering = rewrite::Clustering::kKept;
      LayoutChoice fallback = choose_layout(table, files, bare, resources);
      fallback.note = std::move(choice.note);
      return fallback;
    }
  } else {
    choice.spec = named_spec(options, target.schema);
  }
  if (!choice.spec) return choice;
  choice.spec->row_group_rows = options.row_group_rows.value_or(choice.spec->row_group_rows);
  choice.spec->page_rows = options.page_rows.value_or(choice.spec->page_rows);
  if (!choice.is_kept) return choice;

  const bool rewrites_table =
      options.full && options.where == prune::Predicate::always() && !options.max_rewrite;
  if (rewrites_table && !options.dry_run) {
    workload::Workload& workload = choice.spec->workload;
    workload = usable(workload, target);
    // Moving constants costs a young table its queries about values that have yet to arrive.
    if (may_have_lost_rows(table.metadata()))
      workload = rewrite::with_live_constants(std::move(workload), scan::source_of(table), files, resources);
  }
  if (choice.spec != kept) {
    // Files are tagged with the layout as later statements will read it back, its workload summarized.
    choice.spec = LayoutSpec::from_text(choice.spec->to_text(), target.schema).value_or(*choice.spec);
  }
  // The kept text may also name values of columns that have since been dropped.
  choice.is_new = choice.spec != kept ||
                  (rewrites_table && choice.spec->to_text() != table.property(layout::kLayoutProperty));
  return choice;
}

rewrite::OptimizeResult optimize(const table::Table& table, const rewrite::OptimizeOptions& options,
                                 const Resources& resources) {
  const auto choose = [&](std::span<const table::FileTask> files) {
    return choose_layout(table, files, options, resources);
  };
  return rewrite::optimize(table, options, choose, resources);
}

}  // namespace skipstone::advisor
