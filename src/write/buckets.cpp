#include "write/buckets.h"

#include <arrow/api.h>

#include <algorithm>
#include <random>

#include "base/error.h"
#include "write/router.h"
#include "write/table_writer.h"

namespace skipstone::write {
namespace {

constexpr int64_t kPartRows = 65536;
constexpr int64_t kPartBytes = int64_t{16} << 20;

layout::Sample draw_sample(const BucketSplitter& splitter, std::span<const RowStore::Rows> parts,
                           int64_t rows) {
  layout::Sample sample{.schema = columns_holding(splitter.schema, splitter.spec.field_ids()),
                        .total_rows = rows};
  std::vector<int> columns;
  for (size_t i = 0; i < splitter.schema.fields.size(); ++i) {
    if (sample.schema.find(splitter.schema.fields[i].id) != nullptr) columns.push_back(static_cast<int>(i));
  }

  std::vector<std::vector<uint32_t>> picks(parts.size());
  size_t part = 0;
  int64_t start = 0;
  for (const int64_t position :
       sample_positions(rows, layout::sample_rows_wanted(splitter.spec, splitter.sizes, rows))) {
    while (position >= start + parts[part].rows) start += parts[part++].rows;
    picks[part].push_back(position - start);
  }
  arrow::RecordBatchVector batches(parts.size());
  parallel_for(splitter.resources.workers(), parts.size(), [&](size_t i) {
    splitter.resources.progress->throw_if_cancelled();
    batches[i] = take(check(splitter.store.load(parts[i])->SelectColumns(columns)), picks[i]);
  });
  sample.rows = concatenate(batches);
  return sample;
}

// Gives the first of the bins that now hold the buckets' rows.
RowStore::Bin distribute(const BucketSplitter& splitter, std::span<RowStore::Rows> parts,
                         const layout::Layout& layout) {
  const RowStore::Bin first = splitter.store.add_bins(layout.bucket_count());
  const size_t wave = 2 * std::max(splitter.resources.threads, 1);
  for (size_t start = 0; start < parts.size(); start += wave) {
    splitter.resources.progress->throw_if_cancelled();
    std::vector<Routed> routed(std::min(wave, parts.size() - start));
    parallel_for(splitter.resources.workers(), routed.size(), [&](size_t i) {
      routed[i] = route(splitter.store.load(std::exchange(parts[start + i], {})), splitter.schema, {},
                        &layout, splitter.store.narrower());
    });
    for (const Routed& part : routed) {
      std::vector<RowStore::Slice> slices;
      slices.reserve(part.groups.size());
      for (const Routed::Group& group : part.groups)
        slices.push_back({first + group.bucket, group.offset, group.rows});
      splitter.store.add(part.batch, part.bytes, slices);
    }
  }
  return first;
}

}  // namespace

int64_t max_bucket_bytes(const Resources& resources) {
  // A thread holds its rows twice over while joining them, and has half the budget to share with the others.
  return std::clamp(resources.memory->limit() / 4 / std::max(resources.threads, 1), int64_t{4} << 20,
                    int64_t{512} << 20);
}

int64_t bucket_rows(int64_t total_rows, double row_bytes, const Resources& resources) {
  // Small buckets stay in the cache and spread over the cores, but very many make tiny slices of each batch.
  constexpr int64_t kCachedRows = int64_t{1} << 18;
  constexpr int64_t kManyBuckets = 512;
  const auto fitting = static_cast<int64_t>(static_cast<double>(max_bucket_bytes(resources)) / row_bytes / 2);
  return std::max<int64_t>(1, std::min(std::max(kCachedRows, total_rows / kManyBuckets), fitting));
}

void BucketSplitter::split(Bucket bucket, std::vector<Bucket>& out) const {
  const int64_t rows = bucket.rows.rows;
  if (rows == 0) return;
  const int64_t max_bytes = max_bucket_bytes(resources);
  const int64_t wanted_rows = bucket_rows(rows, bucket.rows.row_bytes(), resources);
  if (bucket.rows.bytes <= max_bytes &&
      (bucket.number || rows <= 2 * std::max(wanted_rows, sizes.row_group_rows))) {
    if (!bucket.layout)
      bucket.layout = layout::Layout::fit(spec, sizes, {.schema = schema, .total_rows = rows}, rows);
    out.push_back(std::move(bucket));
    return;
  }

  // Row groups yield to the memory limit, since a bucket is at least one, and there must be two buckets.
  layout::BlockSizes fitting = sizes;
  fitting.row_group_rows = std::min({sizes.row_group_rows, wanted_rows * 3 / 2, (rows + 1) / 2});
  fitting.page_rows = std::min(sizes.page_rows, fitting.row_group_rows);
  std::vector<RowStore::Rows> parts = std::exchange(bucket.rows, {}).cut(kPartRows, kPartBytes);
  const auto layout = layout::Layout::fit(spec, fitting, draw_sample(*this, parts, rows), wanted_rows);
  const RowStore::Bin first = distribute(*this, parts, *layout);
  for (int32_t number = 0; number < layout->bucket_count(); ++number) {
    Bucket part{store.take(first + number), layout, number};
    if (part.rows.rows < rows || part.rows.bytes <= max_bytes) {
      split(std::move(part), out);
      continue;
    }
    for (RowStore::Rows& stretch : part.rows.cut(rows, max_bytes / 2)) {
      out.push_back({.rows = std::move(stretch), .layout = layout, .is_cut_blindly = true});
    }
  }
}

iceberg::Schema columns_holding(const iceberg::Schema& schema, const std::vector<int>& field_ids) {
  iceberg::Schema columns;
  for (const iceberg::Field& field : schema.fields) {
    const auto is_held = [&](int field_id) { return schema.path_to(field_id).front() == &field; };
    if (std::ranges::any_of(field_ids, is_held)) columns.fields.push_back(field);
  }
  return columns;
}

std::vector<int64_t> sample_positions(int64_t total, int64_t count) {
  count = std::min(count, total);
  std::mt19937_64 random(total);
  std::vector<int64_t> positions(count);
  int64_t start = 0;
  for (int64_t i = 0; i < count; ++i) {
    const auto end = static_cast<int64_t>(Int128{total} * (i + 1) / count);
    positions[i] = start + static_cast<int64_t>(random() % (end - start));
    start = end;
  }
  return positions;
}

}  // namespace skipstone::write
