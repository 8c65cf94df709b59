#include "warehouse/partitions.h"

#include <fmt/ranges.h>

#include "base/error.h"
#include "base/text.h"
#include "warehouse/warehouse.h"

namespace skipstone::warehouse {
namespace {

using iceberg::TransformKind;

std::string describe(const rewrite::PartitionSet& partition, const iceberg::Schema& schema) {
  std::vector<std::string> parts;
  for (const iceberg::PartitionField& key : partition.keys) {
    const Value& value = partition.values.begin()->at(parts.size());
    parts.push_back(key.name + "=" + key.transform.to_human(value, schema.find(key.source_id)->type));
  }
  return fmt::to_string(fmt::join(parts, "/"));
}

}  // namespace

void require_partitioned(const table::Table& table) {
  if (std::ranges::all_of(table.metadata().specs, &iceberg::PartitionSpec::is_unpartitioned))
    fail(ErrorKind::kInvalidInput, "The table {} is not partitioned", display_name(table.name()));
}

const iceberg::PartitionField& find_partition_key(const table::Table& table, const table::PartitionTerm& term,
                                                  const std::string& text) {
  const iceberg::TableMetadata& metadata = table.metadata();
  std::vector<const iceberg::PartitionSpec*> specs = {&metadata.spec()};
  for (auto spec = metadata.specs.rbegin(); spec != metadata.specs.rend(); ++spec) specs.push_back(&*spec);
  const iceberg::Field* column = table.schema().find(term.column);
  const iceberg::PartitionField* by_name = nullptr;
  std::set<std::string> keys;
  for (const iceberg::PartitionSpec* spec : specs) {
    for (const iceberg::PartitionField& field : spec->fields) {
      const TransformKind kind = field.transform.kind;
      if (kind == TransformKind::kVoid || kind == TransformKind::kUnknown) continue;
      if (table.schema().find(field.source_id) == nullptr) continue;
      if (column != nullptr && column->id == field.source_id && field.transform == term.transform)
        return field;
      if (by_name == nullptr && equals_ignoring_case(field.name, term.column)) by_name = &field;
      keys.insert(field.name);
    }
  }
  if (by_name != nullptr && term.transform.kind == TransformKind::kIdentity) return *by_name;
  if (keys.empty())
    fail(ErrorKind::kInvalidInput, "The table {} is not partitioned", display_name(table.name()));
  fail(ErrorKind::kInvalidInput, "{} is not a partition key of {}, whose keys are {}", text,
       display_name(table.name()), fmt::join(keys, ", "));
}

std::vector<PartitionTotals> list_partitions(const table::Table& table,
                                             const rewrite::PartitionSet& selection) {
  const table::ScanPlan plan = table.plan(selection.filter());
  std::map<std::pair<int, iceberg::PartitionTuple>, std::vector<const table::FileTask*>> files_by_partition;
  for (const table::FileTask& task : plan.tasks) {
    if (selection.judge(task) == prune::Verdict::kAll)
      files_by_partition[{task.spec->spec_id, task.file().partition}].push_back(&task);
  }
  std::vector<PartitionTotals> partitions;
  for (const auto& [partition, tasks] : files_by_partition) {
    PartitionTotals& totals = partitions.emplace_back(PartitionTotals{.example = tasks.front()->file()});
    std::set<const iceberg::ManifestEntry*> deletes;
    for (const table::FileTask* task : tasks) {
      ++totals.files.count;
      totals.files.rows += std::max<int64_t>(task->file().record_count, 0);
      totals.files.bytes += task->file().file_size;
      for (const auto& entry : task->deletes) deletes.insert(entry.get());
    }
    totals.delete_files = std::ssize(deletes);
  }
  return partitions;
}

rewrite::DroppedPartitions drop_partitions(table::Transaction& transaction,
                                           const std::vector<rewrite::PartitionSet>& named, bool if_exists,
                                           const Resources& resources) {
  const table::TablePtr table = transaction.table();
  return rewrite::drop_partitions(transaction, named, resources, [&](size_t empty) {
    if (if_exists) return;
    fail(ErrorKind::kNotFound, "The table {} has no partition {}", display_name(table->name()),
         describe(named[empty], table->schema()));
  });
}

}  // namespace skipstone::warehouse
