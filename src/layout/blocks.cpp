#include "layout/blocks.h"

#include <bit>
#include <cmath>
#include <numeric>

namespace skipstone::layout {
namespace {

// The position, within `reach` of `target`, before which the highest bit changes.
size_t coarsest_border(const std::vector<uint64_t>& keys, size_t target, size_t reach) {
  const auto first = keys.begin() + (target - std::min(reach, target - 1) - 1);
  const auto last = keys.begin() + std::min(target + reach, keys.size() - 1);
  if (*first == *last) return target;
  const int bit = std::bit_width(*first ^ *last) - 1;
  return std::lower_bound(first, last, *last >> bit << bit) - keys.begin();
}

void cut(const std::vector<uint64_t>& keys, int64_t begin, int64_t end, int64_t count, int64_t size,
         std::vector<uint32_t>& ends) {
  // Both ends of a block may move, and it must stay between half and twice the size.
  const int64_t mean = (end - begin) / count;
  const int64_t reach =
      std::max<int64_t>(0, std::min({mean / 4, (mean - (size + 1) / 2) / 2, (2 * size - mean - 1) / 2}));
  for (int64_t block = 1; block < count; ++block) {
    ends.push_back(coarsest_border(keys, begin + (end - begin) * block / count, reach));
  }
  ends.push_back(end);
}

}  // namespace

int64_t block_count(int64_t rows, int64_t size, std::optional<int64_t> planned) {
  const double even = static_cast<double>(rows) / static_cast<double>(size);
  const int64_t count =
      planned ? std::min<int64_t>(std::max<int64_t>(*planned, std::ceil(even / 1.8)), even / 0.6)
              : std::llround(even);
  return std::max<int64_t>(1, std::min(count, rows));
}

void share_row_groups(std::span<const double> claims, int64_t row_groups, std::span<BucketPlan> buckets) {
  const double total = std::accumulate(claims.begin(), claims.end(), 0.0);
  double claimed = 0;
  int64_t given = 0;
  for (size_t i = 0; i < claims.size(); ++i) {
    claimed += claims[i];
    buckets[i].row_groups =
        std::max<int64_t>(1, std::llround(static_cast<double>(row_groups) * claimed / total) - given);
    given += buckets[i].row_groups;
  }
}

std::vector<size_t> bucket_starts(const SortedRows& sample, int64_t total_rows, BlockSizes sizes,
                                  int64_t bucket_rows) {
  const int64_t rows = std::ssize(sample.order);
  const int64_t groups = block_count(total_rows, sizes.row_group_rows);
  const int64_t groups_each = std::max<int64_t>(1, bucket_rows / sizes.row_group_rows);
  const int64_t buckets = std::min({(groups + groups_each - 1) / groups_each, rows, kMaxBuckets});
  std::vector<size_t> starts;
  for (int64_t bucket = 1; bucket < buckets; ++bucket) {
    const auto target = static_cast<int64_t>(Int128{groups} * bucket / buckets * rows / groups);
    const size_t start = coarsest_border(sample.leading, std::max<int64_t>(target, 1), rows / groups / 5);
    if (starts.empty() || start > starts.back()) starts.push_back(start);
  }
  return starts;
}

Arrangement cut_into_blocks(SortedRows rows, BlockSizes sizes, std::optional<int64_t> row_groups) {
  Arrangement arrangement{.order = std::move(rows.order)};
  const int64_t count = std::ssize(arrangement.order);
  if (count == 0) return arrangement;
  cut(rows.leading, 0, count, block_count(count, sizes.row_group_rows, row_groups), sizes.row_group_rows,
      arrangement.row_group_ends);
  int64_t begin = 0;
  for (const int64_t end : arrangement.row_group_ends) {
    const int64_t pages = block_count(end, sizes.page_rows) - std::ssize(arrangement.page_ends);
    cut(rows.leading, begin, end,
        sizes.page_rows < sizes.row_group_rows ? block_count(end - begin, sizes.page_rows, pages) : 1,
        sizes.page_rows, arrangement.page_ends);
    begin = end;
  }
  return arrangement;
}

void restore_order_in_pages(Arrangement& arrangement) {
  std::vector<uint32_t>& order = arrangement.order;
  std::vector<uint32_t> page_of(order.size());
  std::vector<uint32_t> next;
  uint32_t position = 0;
  for (const uint32_t end : arrangement.page_ends) {
    const auto page = static_cast<uint32_t>(next.size());
    next.push_back(position);
    for (; position < end; ++position) page_of[order[position]] = page;
  }
  for (uint32_t row = 0; row < order.size(); ++row) order[next[page_of[row]]++] = row;
}

}  // namespace skipstone::layout
