// A curve: buckets are stretches of it, on ranks that the sample gives.
#include <arrow/record_batch.h>

#include <bit>

#include "layout/curves/curve.h"
#include "layout/methods.h"

namespace skipstone::layout {
namespace {

class Curve {
 public:
  Curve(const LayoutSpec& spec, const arrow::RecordBatch& sample, const iceberg::Schema& schema,
        int64_t pages)
      : method_(spec.method) {
    const size_t borders = std::clamp<int64_t>(8 * pages, 4096, kMaxCode - 1);
    for (const iceberg::SortField& column : spec.columns) {
      const KeyColumn keys(sample, schema, column.source_id);
      Scale scale(Scale::sampled_borders(keys, borders), keys.is_text());
      std::vector<uint16_t> quantiles = quantiles_of_codes(
          scale.encode(keys.take(spread_positions(keys.size(), 8 * borders))), scale.last_code());
      axes_.push_back({column.source_id, std::move(scale), std::move(quantiles)});
    }
  }

  std::vector<uint64_t> positions(const arrow::RecordBatch& rows, const iceberg::Schema& schema) const {
    std::vector<std::vector<uint16_t>> coordinates;
    coordinates.reserve(axes_.size());
    for (const Axis& axis : axes_) {
      coordinates.push_back(
          coordinates_of(axis.scale.encode(KeyColumn(rows, schema, axis.field_id)), axis.quantiles));
    }
    return curve_positions(method_, coordinates);
  }

 private:
  struct Axis {
    int field_id = 0;
    Scale scale;
    std::vector<uint16_t> quantiles;
  };

  Method method_;
  std::vector<Axis> axes_;
};

SortedRows sort(std::vector<uint64_t> positions) {
  RowSorter sorter(positions.size());
  sorter.add(std::move(positions));
  return sorter.sort();
}

class CurveLayout final : public PlannedLayout {
 public:
  CurveLayout(const LayoutSpec& spec, BlockSizes sizes, const Sample& sample, int64_t bucket_rows)
      : PlannedLayout(sizes), spec_{spec.method, spec.columns} {
    if (!sample.rows) return;
    curve_.emplace(spec_, *sample.rows, sample.schema, sample.total_rows / sizes.page_rows);
    const std::vector<uint64_t> positions = curve_->positions(*sample.rows, sample.schema);
    const SortedRows sorted = sort(positions);
    plans_.emplace_back();
    for (const size_t first : bucket_starts(sorted, sample.total_rows, sizes, bucket_rows)) {
      const uint64_t position = positions[sorted.order[first]];
      // The bucket starts with the largest cell that has this row but not the one before.
      const int bit = std::bit_width((position ^ positions[sorted.order[first - 1]]) | 1) - 1;
      const uint64_t start = position >> bit << bit;
      if (!starts_.empty() && start <= starts_.back()) continue;
      starts_.push_back(start);
      plans_.push_back({.border_depth = 63 - bit});
    }
    plan_even_row_groups(sample);
  }

  void route(const arrow::RecordBatch& rows, const iceberg::Schema& schema, int32_t* buckets) const override {
    if (starts_.empty()) {
      std::fill_n(buckets, rows.num_rows(), 0);
      return;
    }
    std::vector<Key> borders;
    borders.reserve(starts_.size());
    for (const uint64_t start : starts_) borders.push_back({.word = start});
    Codes codes(rows.num_rows());
    Scale(std::move(borders), false).encode({.words = curve_->positions(rows, schema)}, codes.data());
    std::ranges::transform(codes, buckets, [](Code code) { return code - 1; });
  }

  Arrangement arrange(const arrow::RecordBatch& rows, const iceberg::Schema& schema,
                      std::optional<int32_t> bucket) const override {
    std::vector<uint64_t> positions =
        curve_ ? curve_->positions(rows, schema)
               : Curve(spec_, rows, schema, rows.num_rows() / sizes_.page_rows).positions(rows, schema);
    Arrangement arrangement = cut_into_blocks(sort(std::move(positions)), sizes_, planned_row_groups(bucket));
    restore_order_in_pages(arrangement);
    return arrangement;
  }

 private:
  LayoutSpec spec_;
  std::optional<Curve> curve_;
  std::vector<uint64_t> starts_;  // of all buckets but the first
};

}  // namespace

std::shared_ptr<const Layout> fit_curve(const LayoutSpec& spec, BlockSizes sizes, const Sample& sample,
                                        int64_t bucket_rows) {
  return std::make_shared<CurveLayout>(spec, sizes, sample, bucket_rows);
}

}  // namespace skipstone::layout
