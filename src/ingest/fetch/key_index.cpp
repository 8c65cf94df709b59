#include "ingest/fetch/key_index.h"

#include <arrow/api.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.h"
#include "iceberg/types/arrow_schema.h"
#include "iceberg/types/single_value.h"

namespace skipstone::ingest {
namespace {

constexpr size_t kEntriesForEachKey = 2;
constexpr size_t kRowsFetchedAhead = 16;
constexpr uint64_t kOddMultiplier = 0x9E3779B97F4A7C15;

}  // namespace

KeyColumns::KeyColumns(const arrow::RecordBatch& batch, const iceberg::Schema& schema,
                       const iceberg::Schema& keys)
    : keys_(keys), rows_(batch.num_rows()) {
  for (const iceberg::Field& key : keys.fields) {
    const auto field = std::ranges::find(schema.fields, key.id, &iceberg::Field::id);
    const std::shared_ptr<arrow::Array> array = batch.column(static_cast<int>(field - schema.fields.begin()));
    columns_.push_back({array, std::max(0, array->type()->bit_width())});
  }
}

std::string_view KeyColumns::Column::bytes_at(uint32_t row) const {
  if (bit_width == 0) return static_cast<const arrow::BinaryArray&>(*array).GetView(row);
  if (bit_width == 1) return static_cast<const arrow::BooleanArray&>(*array).Value(row) ? "1" : "0";
  const size_t width = bit_width / 8;
  return {array->data()->GetValues<char>(1, 0) + (array->offset() + row) * width, width};
}

std::vector<uint64_t> KeyColumns::hashes() const {
  std::vector<uint64_t> hashes(rows_);
  for (const Column& column : columns_) {
    const bool has_nulls = column.array->null_count() > 0;
    for (uint32_t row = 0; row < hashes.size(); ++row) {
      const bool is_null = has_nulls && column.array->IsNull(row);
      hashes[row] =
          hashes[row] * kOddMultiplier + (is_null ? 1 : std::hash<std::string_view>()(column.bytes_at(row)));
    }
  }
  return hashes;
}

bool KeyColumns::equals(uint32_t row, const KeyColumns& other, uint32_t other_row) const {
  return std::ranges::equal(columns_, other.columns_, [&](const Column& ours, const Column& theirs) {
    const bool is_null = ours.array->IsNull(row);
    return is_null == theirs.array->IsNull(other_row) &&
           (is_null || ours.bytes_at(row) == theirs.bytes_at(other_row));
  });
}

std::string KeyColumns::show(uint32_t row) const {
  std::vector<std::string> parts;
  for (const iceberg::Field& field : keys_.fields) {
    const Value value = iceberg::value_at(*columns_[parts.size()].array, row);
    parts.push_back(field.name + "=" + iceberg::format_value(value, field.type));
  }
  return fmt::to_string(fmt::join(parts, ", "));
}

KeyIndex::KeyIndex(std::vector<KeyColumns> batches, int64_t most_bytes) : batches_(std::move(batches)) {
  size_t keys = 0;
  for (const KeyColumns& batch : batches_) keys += batch.rows();
  share_sizes_.resize(1 + keys * kEntriesForEachKey * sizeof(Entry) / std::max<int64_t>(1, most_bytes));
  for (const KeyColumns& batch : batches_) {
    for (const uint64_t hash : batch.hashes()) ++share_sizes_[share_of(hash)];
  }
}

// The low half of a hash chooses the share, and the high bits the place.
size_t KeyIndex::share_of(uint64_t hash) const { return static_cast<uint32_t>(hash) * shares() >> 32; }
size_t KeyIndex::place_of(uint64_t hash) const {
  return static_cast<size_t>(Int128{hash} * entries_.size() >> 64);
}

template <typename Visit>
void KeyIndex::probe(const KeyColumns& keys, Visit visit) {
  const std::vector<uint64_t> hashes = keys.hashes();
  std::vector<uint32_t> rows;
  for (uint32_t row = 0; row < hashes.size(); ++row) {
    if (share_of(hashes[row]) == share_) rows.push_back(row);
  }
  for (size_t i = 0; i < rows.size(); ++i) {
    if (i + kRowsFetchedAhead < rows.size())
      __builtin_prefetch(&entries_[place_of(hashes[rows[i + kRowsFetchedAhead]])]);
    const auto hash_bits = static_cast<uint32_t>(hashes[rows[i]]);
    for (size_t place = place_of(hashes[rows[i]]);; place = place + 1 == entries_.size() ? 0 : place + 1) {
      Entry& entry = entries_[place];
      if (!entry.is_used() ||
          (entry.hash_bits == hash_bits && keys.equals(rows[i], batches_[entry.batch], entry.row))) {
        visit(rows[i], hash_bits, entry);
        break;
      }
    }
  }
}

void KeyIndex::load_share(size_t share, size_t unique_batches, const Progress& progress) {
  share_ = share;
  entries_ = std::vector<Entry>();  // so that two shares are never held at once
  entries_ = std::vector<Entry>(share_sizes_[share] * kEntriesForEachKey + 1);
  for (uint32_t batch = 0; batch < batches_.size(); ++batch) {
    progress.throw_if_cancelled();
    probe(batches_[batch], [&](uint32_t row, uint32_t hash_bits, Entry& entry) {
      if (!entry.is_used()) {
        entry.batch = batch;
        entry.row = row;
        entry.hash_bits = hash_bits;
      } else if (batch < unique_batches) {
        fail(ErrorKind::kInvalidInput, "Several source rows have the key {}", batches_[batch].show(row));
      }
    });
  }
}

void KeyIndex::look_up(const KeyColumns& keys, const std::function<void(uint32_t, Entry*)>& visit) {
  probe(keys, [&](uint32_t row, uint32_t, Entry& entry) { visit(row, entry.is_used() ? &entry : nullptr); });
}

}  // namespace skipstone::ingest
