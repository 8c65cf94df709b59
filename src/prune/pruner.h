// The one pruner, for every level. Unknown means keep.
//
// kNone promises that no row of the block passes, and kAll that every row does. Deleted rows change neither.
#pragma once

#include <functional>
#include <map>
#include <vector>

#include "iceberg/types/partition_spec.h"
#include "prune/column_index.h"
#include "prune/predicate.h"

namespace skipstone::prune {

class BlockStats {
 public:
  virtual ~BlockStats() = default;
  virtual size_t block_count() const = 0;
  // Null when nothing is known of the field. The index lives as long as this object.
  virtual const ColumnIndex* column(int field_id) const = 0;
};

// Statistics that are simply held.
struct HeldStats final : BlockStats {
  size_t blocks = 0;
  std::map<int, ColumnIndex> columns;

  size_t block_count() const override { return blocks; }
  const ColumnIndex* column(int field_id) const override {
    const auto found = columns.find(field_id);
    return found == columns.end() ? nullptr : &found->second;
  }
};

std::vector<Verdict> judge(const Predicate& predicate, const BlockStats& stats);

// The same for blocks whose evidence has another form. `judge_leaf` finds every verdict set to kSome.
using LeafJudge = std::function<void(const Predicate& leaf, Verdict* verdicts)>;
std::vector<Verdict> judge(const Predicate& predicate, size_t blocks, const LeafJudge& judge_leaf);

// BlockStats serve a partition field's values under this id, which no column has.
constexpr int partition_column_id(int partition_field_id) { return -partition_field_id; }

// The same filter for rows stored under `spec`, with what it implies about their partition values added.
Predicate with_partitions(const Predicate& predicate, const iceberg::PartitionSpec& spec,
                          const iceberg::Schema& schema);

}  // namespace skipstone::prune
