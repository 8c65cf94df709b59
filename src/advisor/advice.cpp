#include "advisor/advice.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "advisor/clustering.h"
#include "advisor/layout_choice.h"
#include "layout/keys/keys.h"
#include "parquet/write/settings.h"
#include "rewrite/sample.h"
#include "scan/batch_reader.h"
#include "write/target.h"

namespace skipstone::advisor {
namespace {

using workload::Workload;

constexpr size_t kMaxQueries = 1000;
constexpr size_t kMaxFilesMeasured = 512;
constexpr size_t kMaxPartitionsSampled = 12;
constexpr int64_t kMaxRowsRead = int64_t{16} << 20;

SharesRead measure(const table::Table& table, const std::vector<table::FileTask>& files,
                   const Workload& workload, const Resources& resources) {
  Survey survey;
  for (const uint32_t file : layout::spread_positions(files.size(), kMaxFilesMeasured)) {
    survey.tasks.emplace_back(files[file]).deletes.clear();
    survey.files.rows.push_back(rewrite::stored_rows(scan::source_of(table), files[file]));
  }
  const std::vector<SharesRead> shares = measure_shares(table, survey, workload, resources);
  const double total = workload::total_weight(workload);
  SharesRead mean{0, 0, 0};
  for (size_t query = 0; query < shares.size(); ++query)
    mean.add(shares[query], workload[query].weight / total);
  return mean;
}

struct Partition {
  std::vector<table::FileTask> files;
  int64_t rows = 0;
  int64_t bytes = 0;
  std::vector<bool> is_read;  // by each query
  double rows_read = 0;       // by the mean query, if nothing within the partition were skipped
};

// Judges by partition values alone, since those are all that a rewrite leaves as they are.
void find_readers(std::span<Partition* const> of_one_spec, const table::Table& table,
                  const Workload& workload) {
  const iceberg::PartitionSpec& spec = *of_one_spec.front()->files.front().spec;
  const std::vector<iceberg::Type> types = table.metadata().partition_types(spec);
  prune::HeldStats stats;
  stats.blocks = of_one_spec.size();
  for (size_t field = 0; field < types.size(); ++field) {
    prune::ColumnIndex column(types[field].value_kind());
    for (const Partition* partition : of_one_spec) {
      column.append(prune::ColumnSummary::constant(partition->files.front().file().partition.at(field), 1));
    }
    stats.columns.emplace(prune::partition_column_id(spec.fields[field].field_id), std::move(column));
  }
  const double total = workload::total_weight(workload);
  for (const workload::Query& query : workload) {
    const auto verdicts = prune::judge(prune::with_partitions(query.filter, spec, table.schema()), stats);
    for (size_t i = 0; i < verdicts.size(); ++i) {
      Partition& partition = *of_one_spec[i];
      partition.is_read.push_back(verdicts[i] != prune::Verdict::kNone);
      if (partition.is_read.back())
        partition.rows_read += query.weight / total * static_cast<double>(partition.rows);
    }
  }
}

using Partitions = std::map<std::pair<int, iceberg::PartitionTuple>, Partition>;

Partitions partitions_of(const table::Table& table, const std::vector<table::FileTask>& files,
                         const Workload& workload) {
  Partitions partitions;
  const scan::Source source = scan::source_of(table);
  for (const table::FileTask& file : files) {
    Partition& partition = partitions[{file.file().spec_id, file.file().partition}];
    partition.files.push_back(file);
    partition.rows += rewrite::stored_rows(source, file);
    partition.bytes += file.file().file_size;
  }
  std::map<int, std::vector<Partition*>> by_spec;
  for (auto& [key, partition] : partitions) by_spec[key.first].push_back(&partition);
  for (const auto& [spec_id, of_one_spec] : by_spec) find_readers(of_one_spec, table, workload);
  return partitions;
}

bool are_too_small(const Partitions& partitions, layout::BlockSizes sizes) {
  constexpr int64_t kFewPages = 4;
  return partitions.size() > 1 && std::ranges::all_of(partitions, [&](const auto& entry) {
           return entry.second.rows < kFewPages * sizes.page_rows;
         });
}

// A layout works inside each partition. A few stand for all, picked in proportion to how much they are read.
SharesRead predict_table(const table::Table& table, const Partitions& partitions,
                         const layout::LayoutSpec& spec, layout::BlockSizes sizes, const Workload& workload,
                         int64_t file_size, const Resources& resources) {
  double rows = 0;
  double rows_read = 0;
  for (const auto& [key, partition] : partitions) {
    rows += static_cast<double>(partition.rows);
    rows_read += partition.rows_read;
  }
  std::vector<std::pair<const Partition*, double>> picks;
  const double step = rows_read / kMaxPartitionsSampled;
  double owed = step / 2;
  for (const auto& [key, partition] : partitions) {
    if (partition.rows_read == 0) continue;
    owed += partition.rows_read;
    const double stands_for =
        partitions.size() <= kMaxPartitionsSampled ? partition.rows_read : std::floor(owed / step) * step;
    owed -= stands_for;
    if (stands_for > 0) picks.emplace_back(&partition, stands_for / rows);
  }

  std::vector<int> fields = workload::filtered_fields(workload);
  fields.resize(std::min(fields.size(), layout::kMaxTreeColumns));
  std::ranges::copy(spec.field_ids(), std::back_inserter(fields));
  SharesRead mean{0, 0, 0};
  resources.progress->begin("Predicting", std::ssize(picks));
  for (const auto& [partition, weight] : picks) {
    Workload readers;
    for (size_t query = 0; query < workload.size(); ++query) {
      if (partition->is_read[query]) readers.push_back(workload[query]);
    }
    const layout::Sample sample = rewrite::sample_files(scan::source_of(table), partition->files, fields,
                                                        rows_to_predict_on(sizes, partition->rows), resources,
                                                        kMaxRowsRead / std::ssize(picks));
    const auto file_rows = static_cast<int64_t>(
        std::min<Int128>(Int128{file_size} * partition->rows / (partition->bytes + 1) + 1, partition->rows));
    mean.add(predict(spec, readers, sample, sizes, file_rows, resources.workers()), weight);
    resources.progress->advance(1);
  }
  return mean;
}

}  // namespace

Advice advise(const table::Table& table, const std::vector<table::FileTask>& files,
              const rewrite::OptimizeOptions& options, const Resources& resources) {
  rewrite::LayoutChoice choice = choose_layout(table, files, options, resources);
  Advice advice{.reason = std::move(choice.note)};
  if (choice.spec && !choice.spec->field_ids().empty()) advice.spec = std::move(choice.spec);
  const iceberg::Properties& properties = table.metadata().properties;
  const Workload workload = workload::summarize(
      workload::usable_part(options.workload.empty() && advice.spec
                                ? queries_of(*advice.spec, table, files, resources)
                                : options.workload,
                            table.schema(), workload::skippable_fields(table.schema(), properties)),
      kMaxQueries);
  if (workload::filtered_fields(workload).empty() || files.empty()) return advice;
  advice.now = measure(table, files, workload, resources);
  if (advice.spec) {
    const Partitions partitions = partitions_of(table, files, workload);
    const layout::BlockSizes sizes =
        layout::block_sizes(*advice.spec, write::target_of(table).table_rows, table.schema());
    if (are_too_small(partitions, sizes)) {
      advice.reason += (advice.reason.empty() ? "" : " ") +
                       std::string(
                           "A layout works inside each partition, and these hold only a few pages each: "
                           "coarser partitions would gain more.");
    }
    const int64_t file_size =
        options.target_file_size.value_or(parquet::settings_of(properties).target_file_size);
    advice.afterwards = predict_table(table, partitions, *advice.spec, sizes, workload, file_size, resources);
  }
  return advice;
}

std::string describe_gain(const Advice& advice) {
  if (!advice.now || !advice.afterwards) return {};
  const auto words = [](const SharesRead& shares) {
    return fmt::format("{:.1f}% by files, {:.1f}% by row groups and {:.1f}% by pages", 100 * shares.by_files,
                       100 * shares.by_row_groups, 100 * shares.by_pages);
  };
  return fmt::format("The share of rows that a query reads is now {}; laid out in full, it would be {}.",
                     words(*advice.now), words(*advice.afterwards));
}

}  // namespace skipstone::advisor
