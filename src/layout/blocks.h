// How many row groups and pages some rows get, and where they end in a sorted run.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "layout/keys/sorting.h"
#include "layout/layout.h"

namespace skipstone::layout {

// A layout that would need more leaves its buckets larger, for the writer to split again.
constexpr int64_t kMaxBuckets = 8192;

// The `planned` number of blocks of mean `size`, as far as `rows` can fill them. Without a plan, the nearest.
int64_t block_count(int64_t rows, int64_t size, std::optional<int64_t> planned = {});

// What Layout::fit() settles for each bucket.
struct BucketPlan {
  int64_t row_groups = 1;
  int border_depth = 0;
};

// Shares out `row_groups` in proportion to `claims`, so that rounding in each bucket does not add up.
void share_row_groups(std::span<const double> claims, int64_t row_groups, std::span<BucketPlan> buckets);

// Where buckets of whole row groups begin in a sorted sample, but for the first. Ascending, and above zero.
std::vector<size_t> bucket_starts(const SortedRows& sample, int64_t total_rows, BlockSizes sizes,
                                  int64_t bucket_rows);

// Ends each block where the most significant bit of the keys changes, near its even share.
Arrangement cut_into_blocks(SortedRows rows, BlockSizes sizes, std::optional<int64_t> row_groups);

// Puts each page's rows back in their order of arrival, which compresses better than a curve's or a tree's.
void restore_order_in_pages(Arrangement& arrangement);

}  // namespace skipstone::layout
