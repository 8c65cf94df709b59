#include "table/delete_index.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "iceberg/puffin/deletion_vector.h"

namespace skipstone::table {
namespace {

using iceberg::DataFile;
using prune::ColumnSummary;

const iceberg::ColumnMetrics* path_metrics(const DataFile& deletes) {
  const auto found = deletes.metrics.find(iceberg::kDeleteFilePathFieldId);
  return found == deletes.metrics.end() ? nullptr : &found->second;
}

// Null when the position deletes may be for several data files.
const std::string* only_data_file(const DataFile& deletes) {
  if (deletes.referenced_data_file) return &*deletes.referenced_data_file;
  if (iceberg::is_deletion_vector(deletes)) {
    fail(ErrorKind::kCorrupt, "A deletion vector in {} names no data file", deletes.path);
  }
  const iceberg::ColumnMetrics* paths = path_metrics(deletes);
  const bool single = paths != nullptr && paths->lower_bound && paths->lower_bound == paths->upper_bound;
  return single ? &*paths->lower_bound : nullptr;
}

bool may_name(const DataFile& deletes, const std::string& path) {
  const iceberg::ColumnMetrics* paths = path_metrics(deletes);
  if (paths == nullptr) return true;
  return !(paths->lower_bound && path < *paths->lower_bound) &&
         !(paths->upper_bound && path > *paths->upper_bound);
}

bool may_share_a_value(const ColumnSummary& left, const ColumnSummary& right, Value::Kind kind) {
  if (left.null_count != 0 && right.null_count != 0) return true;
  if (kind == Value::Kind::kReal && left.nan_count != 0 && right.nan_count != 0) return true;
  const auto below = [](const Value& max, const Value& min) {
    return !max.is_null() && !min.is_null() && max < min;
  };
  return !below(left.max, right.min) && !below(right.max, left.min);
}

// The two zeros are equal values, but different partitions.
bool same_signs(const iceberg::PartitionTuple& left, const iceberg::PartitionTuple& right) {
  return std::ranges::equal(left, right, [](const Value& one, const Value& other) {
    return one.kind() != Value::Kind::kReal || one.is_nan() ||
           std::signbit(one.as_real()) == std::signbit(other.as_real());
  });
}

}  // namespace

void DeleteIndex::add(const iceberg::ManifestFile& manifest, const ManifestIndex& index,
                      const iceberg::PartitionSpec& spec) {
  const auto entries = index.live_entries(manifest);
  for (size_t block = 0; block < entries->size(); ++block) {
    const Entry& entry = (*entries)[block];
    if (entry == nullptr) continue;
    const DataFile& file = entry->file;
    total_bytes_ +=
        file.content_size ? std::clamp<int64_t>(*file.content_size, 0, file.file_size) : file.file_size;
    if (file.content == iceberg::FileContent::kPositionDeletes) {
      Partition& partition = partitions_[file.spec_id][file.partition];
      const std::string* path = only_data_file(file);
      (path != nullptr ? partition.by_data_file[*path] : partition.positions).push_back(entry);
      continue;
    }
    if (file.equality_ids.empty()) {
      fail(ErrorKind::kCorrupt, "The equality delete file {} names no columns", file.path);
    }
    EqualityDelete deletes{entry};
    for (const int field_id : file.equality_ids) {
      if (const prune::ColumnIndex* column = index.column(field_id))
        deletes.keys.emplace_back(field_id, column->at(block));
    }
    (spec.is_unpartitioned() ? global_ : partitions_[file.spec_id][file.partition].equalities)
        .push_back(std::move(deletes));
  }
}

void DeleteIndex::attach(FileTask& task) const {
  if (const auto spec = partitions_.find(task.file().spec_id); spec != partitions_.end()) {
    if (const auto partition = spec->second.find(task.file().partition); partition != spec->second.end()) {
      attach_positions(partition->second, task);
      attach_equalities(partition->second.equalities, false, task);
    }
  }
  attach_equalities(global_, true, task);
}

void DeleteIndex::attach_positions(const Partition& partition, FileTask& task) {
  const auto reaches = [&](const Entry& entry) {
    return task.entry.sequence_number <= entry->sequence_number;
  };
  if (const auto own = partition.by_data_file.find(task.file().path); own != partition.by_data_file.end()) {
    std::ranges::copy_if(own->second, std::back_inserter(task.deletes), reaches);
  }
  // A deletion vector holds all earlier position deletes.
  const auto is_vector = [](const Entry& entry) { return iceberg::is_deletion_vector(entry->file); };
  if (std::ranges::any_of(task.deletes, is_vector)) {
    std::erase_if(task.deletes, std::not_fn(is_vector));
    return;
  }
  for (const Entry& entry : partition.positions) {
    if (reaches(entry) && may_name(entry->file, task.file().path)) task.deletes.push_back(entry);
  }
}

void DeleteIndex::attach_equalities(const std::vector<EqualityDelete>& deletes, bool global, FileTask& task) {
  const auto may_match = [&](const std::pair<int, ColumnSummary>& key) {
    const prune::ColumnIndex* column = task.stats->column(key.first);
    return column == nullptr || may_share_a_value(column->at(task.stats_block), key.second, column->kind());
  };
  for (const auto& [entry, keys] : deletes) {
    if (task.entry.sequence_number >= entry->sequence_number) continue;
    if (!global && !same_signs(task.file().partition, entry->file.partition)) continue;
    if (std::ranges::all_of(keys, may_match)) task.deletes.push_back(entry);
  }
}

}  // namespace skipstone::table
