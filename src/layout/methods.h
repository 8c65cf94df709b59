// The kinds of Layout, as Layout::fit() makes them. Internal to this layer.
#pragma once

#include "layout/blocks.h"
#include "layout/layout.h"

namespace skipstone::layout {

// A layout begins as one bucket with no plan, which is what an empty sample leaves it as.
class PlannedLayout : public Layout {
 public:
  int32_t bucket_count() const override { return std::max<int32_t>(1, plans_.size()); }
  int border_depth(int32_t bucket) const override { return plans_.empty() ? 0 : plans_[bucket].border_depth; }

 protected:
  explicit PlannedLayout(BlockSizes sizes) : sizes_(sizes) {}

  std::optional<int64_t> planned_row_groups(std::optional<int32_t> bucket) const {
    return bucket && !plans_.empty() ? std::optional(plans_[*bucket].row_groups) : std::nullopt;
  }
  // Call it once route() works.
  void plan_even_row_groups(const Sample& sample);

  BlockSizes sizes_;
  std::vector<BucketPlan> plans_;
};

// The same rows, repeated or left out so that all weigh alike. Null rows if there are none.
Sample evenly_weighted(const Sample& sample);

// These take an evenly weighted sample.
std::shared_ptr<const Layout> fit_sort(const LayoutSpec& spec, BlockSizes sizes, const Sample& sample,
                                       int64_t bucket_rows);
std::shared_ptr<const Layout> fit_curve(const LayoutSpec& spec, BlockSizes sizes, const Sample& sample,
                                        int64_t bucket_rows);
std::shared_ptr<const Layout> fit_tree(const LayoutSpec& spec, BlockSizes sizes, const Sample& sample,
                                       int64_t bucket_rows);

}  // namespace skipstone::layout
