// A sort: buckets are ranges between rows of the sample.
#include <arrow/record_batch.h>

#include "layout/keys/scale.h"
#include "layout/methods.h"

namespace skipstone::layout {
namespace {

class SortLayout final : public PlannedLayout {
 public:
  SortLayout(const LayoutSpec& spec, BlockSizes sizes, const Sample& sample, int64_t bucket_rows)
      : PlannedLayout(sizes), columns_(spec.columns) {
    if (!sample.rows || columns_.empty()) return;
    const SortedRows sorted = sort(*sample.rows, sample.schema);
    // The row before each bucket, and its first.
    std::vector<uint32_t> pairs;
    for (const size_t start : bucket_starts(sorted, sample.total_rows, sizes, bucket_rows)) {
      pairs.insert(pairs.end(), {sorted.order[start - 1], sorted.order[start]});
    }
    std::vector<Codes> codes;
    for (size_t column = 0; column < columns_.size(); ++column) {
      const KeyColumn keys = keys_of(column, *sample.rows, sample.schema).take(pairs);
      scales_.push_back(exact_scale(keys.keys()));
      codes.push_back(encode(column, keys));
    }
    plans_.emplace_back();
    for (size_t first = 1; first < pairs.size(); first += 2) add_bucket(codes, first);
    plan_even_row_groups(sample);
  }

  void route(const arrow::RecordBatch& rows, const iceberg::Schema& schema, int32_t* buckets) const override {
    std::vector<Codes> codes(columns_used_);
    for (size_t column = 0; column < codes.size(); ++column)
      codes[column] = encode(column, keys_of(column, rows, schema));
    for (int64_t row = 0; row < rows.num_rows(); ++row) {
      const auto is_reached = [&](const Codes& start) {
        size_t column = 0;
        while (column + 1 < start.size() && start[column] == codes[column][row]) ++column;
        return start[column] <= codes[column][row];
      };
      buckets[row] =
          static_cast<int32_t>(std::ranges::partition_point(starts_, is_reached) - starts_.begin());
    }
  }

  Arrangement arrange(const arrow::RecordBatch& rows, const iceberg::Schema& schema,
                      std::optional<int32_t> bucket) const override {
    return cut_into_blocks(sort(rows, schema), sizes_, planned_row_groups(bucket));
  }

 private:
  KeyColumn keys_of(size_t column, const arrow::RecordBatch& rows, const iceberg::Schema& schema) const {
    return {rows, schema, columns_[column].source_id, columns_[column].transform};
  }

  SortedRows sort(const arrow::RecordBatch& rows, const iceberg::Schema& schema) const {
    RowSorter sorter(rows.num_rows());
    for (size_t column = 0; column < columns_.size(); ++column) {
      sorter.add(keys_of(column, rows, schema).keys(), columns_[column].descending,
                 columns_[column].nulls_first);
    }
    return sorter.sort();
  }

  // On it, any key compares with the first of each bucket as their codes do.
  static Scale exact_scale(const Keys& pairs) {
    std::vector<Key> borders;
    for (size_t first = 1; first < pairs.size(); first += 2) {
      if (pairs.is_null(first)) continue;
      borders.push_back(pairs.at(first));
      if (std::optional<Key> next = successor(borders.back(), pairs.is_text))
        borders.push_back(std::move(*next));
    }
    return {std::move(borders), pairs.is_text};
  }

  // Codes that ascend in the sort's order.
  Codes encode(size_t column, const KeyColumn& keys) const {
    Codes codes = scales_[column].encode(keys);
    const Code null_code = columns_[column].nulls_first ? 0 : kMaxCode;
    const bool descending = columns_[column].descending;
    for (Code& code : codes) code = code == kNullCode ? null_code : descending ? kMaxCode - code : code;
    return codes;
  }

  // A bucket starts at the columns that tell its first row from the one before, and so takes whole values.
  void add_bucket(const std::vector<Codes>& codes, size_t first) {
    Codes start;
    for (const Codes& column : codes) {
      start.push_back(column[first]);
      if (column[first] != column[first - 1]) return start_bucket(std::move(start));
    }
    // A border falls among equal rows only if they are many. Alone in a bucket, they can be cut anywhere.
    start_bucket(start);
    ++start.back();
    start_bucket(std::move(start));
  }

  void start_bucket(Codes start) {
    if (!starts_.empty() && start <= starts_.back()) return;
    columns_used_ = std::max(columns_used_, start.size());
    plans_.push_back({.border_depth = static_cast<int>(start.size()) - 1});
    starts_.push_back(std::move(start));
  }

  std::vector<iceberg::SortField> columns_;
  std::vector<Scale> scales_;
  std::vector<Codes> starts_;  // of all buckets but the first
  size_t columns_used_ = 0;
};

}  // namespace

std::shared_ptr<const Layout> fit_sort(const LayoutSpec& spec, BlockSizes sizes, const Sample& sample,
                                       int64_t bucket_rows) {
  return std::make_shared<SortLayout>(spec, sizes, sample, bucket_rows);
}

}  // namespace skipstone::layout
