#include "write/router.h"

#include <arrow/api.h>

#include <algorithm>
#include <numeric>
#include <unordered_map>

#include "base/error.h"
#include "iceberg/types/arrow_schema.h"

namespace skipstone::write {
namespace {

// The partitions that a batch's rows are in, as far as the fields that have been added say.
struct Partitions {
  std::vector<iceberg::PartitionTuple> tuples = {{}};
  std::vector<int32_t> of_row;

  void add_field(const iceberg::PartitionField& field, const arrow::RecordBatch& batch,
                 const iceberg::Schema& schema) {
    if (field.transform.kind == iceberg::TransformKind::kVoid) {
      for (iceberg::PartitionTuple& tuple : tuples) tuple.emplace_back();
      return;
    }
    const iceberg::Type& type = schema.find(field.source_id)->type;
    const auto column = iceberg::scalar_column(batch, schema, field.source_id);
    const bool is_identity = field.transform.kind == iceberg::TransformKind::kIdentity;
    std::vector<std::unordered_map<Value, int32_t>> children(tuples.size());
    std::vector<iceberg::PartitionTuple> longer;
    for (size_t row = 0; row < of_row.size(); ++row) {
      Value value = iceberg::value_at(*column, static_cast<int64_t>(row));
      if (!is_identity) value = field.transform.apply(value, type);
      const auto [child, is_new] = children[of_row[row]].try_emplace(std::move(value), longer.size());
      if (is_new) longer.emplace_back(tuples[of_row[row]]).push_back(child->first);
      of_row[row] = child->second;
    }
    tuples = std::move(longer);
  }
};

}  // namespace

Routed route(const Batch& batch, const iceberg::Schema& schema, const iceberg::PartitionSpec& spec,
             const layout::Layout* layout, Narrower& narrower) {
  const size_t rows = batch->num_rows();
  Partitions partitions{.of_row = std::vector<int32_t>(rows)};
  for (const iceberg::PartitionField& field : spec.fields) partitions.add_field(field, *batch, schema);

  std::vector<int32_t> group_of = std::move(partitions.of_row);
  const int32_t buckets = layout != nullptr ? layout->bucket_count() : 1;
  if (buckets > 1) {
    std::vector<int32_t> bucket_of(rows);
    layout->route(*batch, schema, bucket_of.data());
    for (size_t row = 0; row < rows; ++row) group_of[row] = group_of[row] * buckets + bucket_of[row];
  }

  std::vector<uint32_t> next(partitions.tuples.size() * buckets);
  for (const int32_t group : group_of) ++next[group];
  Routed routed{.batch = batch, .bytes = bytes_of(*batch)};
  uint32_t offset = 0;
  for (size_t group = 0; group < next.size(); ++group) {
    const uint32_t count = std::exchange(next[group], offset);
    if (count == 0) continue;
    routed.groups.push_back(
        {partitions.tuples[group / buckets], static_cast<int32_t>(group % buckets), offset, count});
    offset += count;
  }
  if (!std::ranges::is_sorted(group_of)) {
    std::vector<uint32_t> order(rows);
    for (uint32_t row = 0; row < rows; ++row) order[next[group_of[row]]++] = row;
    routed.batch = take(narrower.narrowed(batch), order);
  }
  return routed;
}

void check_routable(const iceberg::Schema& schema, const iceberg::PartitionSpec& spec) {
  for (const iceberg::PartitionField& field : spec.fields) {
    if (field.transform.kind == iceberg::TransformKind::kUnknown) {
      fail(ErrorKind::kUnsupported, "Cannot write rows partitioned by {}, an unknown transform",
           field.transform.to_string());
    }
    if (field.transform.kind != iceberg::TransformKind::kVoid && schema.find(field.source_id) == nullptr) {
      fail(ErrorKind::kUnsupported, "Cannot write rows partitioned by {}, whose column has been dropped",
           field.name);
    }
  }
}

}  // namespace skipstone::write
