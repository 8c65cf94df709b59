#include <arrow/record_batch.h>

#include <numeric>

#include "iceberg/types/arrow_schema.h"
#include "layout/methods.h"

namespace skipstone::layout {

void PlannedLayout::plan_even_row_groups(const Sample& sample) {
  std::vector<int32_t> buckets(sample.rows->num_rows());
  route(*sample.rows, sample.schema, buckets.data());
  std::vector<double> rows(plans_.size());
  for (const int32_t bucket : buckets) ++rows[bucket];
  share_row_groups(rows, block_count(sample.total_rows, sizes_.row_group_rows), plans_);
}

Sample evenly_weighted(const Sample& sample) {
  Sample even{.schema = sample.schema, .total_rows = sample.total_rows};
  if (!sample.rows || sample.rows->num_rows() == 0) return even;
  even.rows = sample.rows;
  even.total_rows = std::max(sample.total_rows, sample.rows->num_rows());
  if (sample.weights.empty()) return even;
  const double step = std::accumulate(sample.weights.begin(), sample.weights.end(), 0.0) /
                      static_cast<double>(sample.weights.size());
  std::vector<uint32_t> picks;
  double reached = 0;
  for (uint32_t row = 0; row < sample.weights.size(); ++row) {
    reached += sample.weights[row];
    while ((static_cast<double>(picks.size()) + 0.5) * step < reached) picks.push_back(row);
  }
  if (!picks.empty()) even.rows = take_rows(sample.rows, picks);
  return even;
}

int64_t sample_rows_wanted(const LayoutSpec& spec, BlockSizes sizes, int64_t total_rows) {
  const int64_t rows_in_group = spec.method == Method::kLearned ? 256 : 64;
  const int64_t groups = std::min<int64_t>(block_count(total_rows, sizes.row_group_rows), 4096);
  return std::min(total_rows, std::max<int64_t>(32768, rows_in_group * groups));
}

workload::Distributions distributions_of(const Sample& sample, const std::vector<int>& field_ids,
                                         size_t count) {
  workload::Distributions distributions;
  for (const int field_id : field_ids) {
    if (!sample.rows || sample.schema.find(field_id) == nullptr) continue;
    const auto column = iceberg::scalar_column(*sample.rows, sample.schema, field_id);
    std::vector<Value> values;
    for (const uint32_t row : spread_positions(column->length(), count)) {
      if (column->IsValid(row)) values.push_back(iceberg::value_at(*column, row));
    }
    std::ranges::sort(values, std::less());
    if (!values.empty()) distributions[field_id] = std::move(values);
  }
  return distributions;
}

std::shared_ptr<const Layout> Layout::fit(const LayoutSpec& spec, BlockSizes sizes, const Sample& sample,
                                          int64_t bucket_rows) {
  const Sample even = evenly_weighted(sample);
  if (spec.method == Method::kLearned) return fit_tree(spec, sizes, even, bucket_rows);
  // A curve through one column is a sort.
  if (spec.method == Method::kSort || spec.columns.size() < 2)
    return fit_sort(spec, sizes, even, bucket_rows);
  return fit_curve(spec, sizes, even, bucket_rows);
}

}  // namespace skipstone::layout
