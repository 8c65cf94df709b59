#include "rewrite/partitions.h"

#include <arrow/record_batch.h>

#include <algorithm>

#include "iceberg/types/arrow_schema.h"
#include "rewrite/row_changes.h"
#include "scan/batch_reader.h"
#include "scan/live_rows.h"

namespace skipstone::rewrite {
namespace {

using prune::Predicate;
using prune::Verdict;

std::vector<int64_t> positions_in(const PartitionSet& set, const table::Table& table,
                                  const table::FileTask& task) {
  iceberg::Schema projection{.fields = {scan::position_field()}};
  std::vector<const iceberg::Type*> types;
  for (const iceberg::PartitionField& key : set.keys) {
    const auto path = table.schema().path_to(key.source_id);
    if (projection.find(path.front()->id) == nullptr) projection.fields.push_back(*path.front());
    types.push_back(&path.back()->type);
  }
  std::vector<int64_t> positions;
  iceberg::PartitionTuple partition(set.keys.size());
  scan::BatchReader(scan::source_of(table), task).read({.projection = projection}, [&](const auto& batch) {
    std::vector<std::shared_ptr<arrow::Array>> sources;
    sources.reserve(set.keys.size());
    for (const auto& key : set.keys)
      sources.push_back(iceberg::scalar_column(*batch, projection, key.source_id));
    const auto* position = batch->column_data(0)->template GetValues<int64_t>(1);
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      for (size_t i = 0; i < sources.size(); ++i) {
        partition[i] = set.keys[i].transform.apply(iceberg::value_at(*sources[i], row), *types[i]);
      }
      if (set.values.contains(partition)) positions.push_back(position[row]);
    }
  });
  return positions;
}

DroppedPartitions remove_rows(table::Transaction& transaction, const std::vector<PartitionSet>& sets,
                              RowChanges& changes, const std::function<void(size_t)>& on_empty) {
  const table::TablePtr table = transaction.table();
  std::vector<Predicate> filters(sets.size());
  std::ranges::transform(sets, filters.begin(), &PartitionSet::filter);
  const Predicate filter = Predicate::any_of(std::move(filters));

  DroppedPartitions dropped;
  std::set<std::pair<int, iceberg::PartitionTuple>> partitions;
  std::vector<bool> has_rows(sets.size());
  for (const table::FileTask& task : table->plan(filter).tasks) {
    bool whole = false;
    int64_t rows = 0;
    for (size_t i = 0; i < sets.size(); ++i) {
      const Verdict verdict = sets[i].judge(task);
      if (verdict == Verdict::kNone) continue;
      if (verdict == Verdict::kSome) {
        const std::vector<int64_t> positions = positions_in(sets[i], *table, task);
        if (positions.empty()) continue;
        rows += static_cast<int64_t>(positions.size() - changes.remove_rows(task, positions).size());
      }
      whole |= verdict == Verdict::kAll;
      has_rows[i] = true;
    }
    if (whole) {
      rows = changes.remove_file(task);
      partitions.emplace(task.spec->spec_id, task.file().partition);
      ++dropped.files;
    }
    dropped.rows += rows;
  }
  for (size_t i = 0; i < sets.size(); ++i) {
    if (!has_rows[i]) on_empty(i);
  }
  transaction.depends_on(filter);
  dropped.partitions = static_cast<int64_t>(partitions.size());
  return dropped;
}

}  // namespace

Predicate PartitionSet::filter() const {
  std::vector<Predicate> parts;
  for (size_t i = 0; i < keys.size(); ++i) {
    std::vector<Value> wanted;
    for (const iceberg::PartitionTuple& partition : values) wanted.push_back(partition[i]);
    const bool has_null = std::erase(wanted, Value()) > 0;
    const int id = keys[i].transform.kind == iceberg::TransformKind::kIdentity
                       ? keys[i].source_id
                       : prune::partition_column_id(keys[i].field_id);
    parts.push_back(Predicate::column(id, prune::ValueSet::any_of(wanted), has_null));
  }
  return Predicate::all_of(std::move(parts));
}

Verdict PartitionSet::judge(const table::FileTask& task) const {
  const std::vector<iceberg::PartitionField>& fields = task.spec->fields;
  std::vector<size_t> known;
  iceberg::PartitionTuple stored(keys.size());
  for (size_t i = 0; i < keys.size(); ++i) {
    const auto field = std::ranges::find_if(fields, [&](const iceberg::PartitionField& candidate) {
      return candidate.source_id == keys[i].source_id && candidate.transform == keys[i].transform;
    });
    if (field == fields.end()) continue;
    known.push_back(i);
    stored[i] = task.file().partition[field - fields.begin()];
  }
  if (known.size() == keys.size()) return values.contains(stored) ? Verdict::kAll : Verdict::kNone;
  const auto agrees = [&](const iceberg::PartitionTuple& partition) {
    return std::ranges::all_of(known, [&](size_t i) { return partition[i] == stored[i]; });
  };
  return std::ranges::any_of(values, agrees) ? Verdict::kSome : Verdict::kNone;
}

DroppedPartitions drop_partitions(table::Transaction& transaction, const std::vector<PartitionSet>& sets,
                                  const Resources& resources, const std::function<void(size_t)>& on_empty) {
  RowChanges changes(transaction.table(), RowOperation::kDelete, resources);
  const DroppedPartitions dropped = remove_rows(transaction, sets, changes, on_empty);
  changes.stage(transaction);
  return dropped;
}

void overwrite_partitions(table::Transaction& transaction, std::vector<iceberg::DataFile> files,
                          const Resources& resources) {
  const table::TablePtr table = transaction.table();
  const iceberg::PartitionSpec& spec = table->metadata().spec();
  if (files.empty() || table->metadata().specs.size() == 1) {
    transaction.replace_partitions(std::move(files));
    return;
  }
  const auto is_key = [&](size_t i) {
    return spec.fields[i].transform.kind != iceberg::TransformKind::kVoid;
  };
  PartitionSet written;
  for (size_t i = 0; i < spec.fields.size(); ++i) {
    if (is_key(i)) written.keys.push_back(spec.fields[i]);
  }
  RowChanges changes(table, RowOperation::kDelete, resources);
  for (iceberg::DataFile& file : files) {
    iceberg::PartitionTuple partition;
    for (size_t i = 0; i < spec.fields.size(); ++i) {
      if (is_key(i)) partition.push_back(file.partition[i]);
    }
    written.values.insert(std::move(partition));
    changes.add_file(std::move(file));
  }
  remove_rows(transaction, {written}, changes, [](size_t) {});
  changes.stage(transaction);
}

}  // namespace skipstone::rewrite
