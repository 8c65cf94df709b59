// Splits one partition's stored rows into a layout's buckets, until each can be arranged in memory.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "layout/layout.h"
#include "write/row_store.h"

namespace skipstone::write {

// Rows that are arranged and encoded together.
struct Bucket {
  RowStore::Rows rows;
  std::shared_ptr<const layout::Layout> layout;  // null leaves the rows in their order
  std::optional<int32_t> number;                 // in `layout`, when these are all of that bucket's rows
  // The rows were too alike for a sample to tell apart, and so were cut as they lay.
  bool is_cut_blindly = false;
};

// The most bytes of rows that one thread works on.
int64_t max_bucket_bytes(const Resources& resources);

struct BucketSplitter {
  RowStore& store;
  const iceberg::Schema& schema;
  const layout::LayoutSpec& spec;
  layout::BlockSizes sizes;
  const Resources& resources;

  // Appends the bucket to `out`, or else its parts in layout order, if it is too large.
  void split(Bucket bucket, std::vector<Bucket>& out) const;
};

// The top-level fields that are, or have in them, any of `field_ids`.
iceberg::Schema columns_holding(const iceberg::Schema& schema, const std::vector<int>& field_ids);

// `count` of the numbers below `total`, or all of them: ascending, one from each equal stretch. Seeded.
std::vector<int64_t> sample_positions(int64_t total, int64_t count);

}  // namespace skipstone::write
