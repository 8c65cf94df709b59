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
  PendingRows rows;
  std::shared_ptr<const layout::Layout> layout;  // null leaves the rows in their order
  std::optional<int32_t> number;                 // in `layout`, when these are all of that bucket's rows
  // The rows were too alike for a sample to tell apart, and so were cut as they lay.
  bool is_cut_blindly = false;
};

struct BucketSplitter {
  RowStore& store;
  const iceberg::Schema& schema;
  size_t leaves;  // its primitive columns, at any depth
  const layout::LayoutSpec& spec;
  layout::BlockSizes sizes;
  const Resources& resources;

  // Appends the bucket to `out`, or else its parts in layout order, if it is too large.
  void split(Bucket bucket, std::vector<Bucket>& out) const;
};

}  // namespace skipstone::write
