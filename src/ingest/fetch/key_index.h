// Finds the source row that has a given key. Keys are equal when their bytes are, and NULL equals NULL.
//
// The index holds no key, only where each one is, so its size does not depend on theirs. Keys fall into
// shares by their hash, and it holds one share at a time.
#pragma once

#include <arrow/type_fwd.h>

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/progress.h"
#include "iceberg/types/schema.h"

namespace skipstone::ingest {

// The key columns of a batch that has `schema`. `keys` outlives them.
class KeyColumns {
 public:
  KeyColumns(const arrow::RecordBatch& batch, const iceberg::Schema& schema, const iceberg::Schema& keys);

  size_t rows() const { return rows_; }
  std::vector<uint64_t> hashes() const;
  bool equals(uint32_t row, const KeyColumns& other, uint32_t other_row) const;
  std::string show(uint32_t row) const;

 private:
  struct Column {
    std::shared_ptr<arrow::Array> array;
    int bit_width = 0;  // 0 for strings and binaries

    std::string_view bytes_at(uint32_t row) const;
  };

  const iceberg::Schema& keys_;
  size_t rows_;
  std::vector<Column> columns_;
};

class KeyIndex {
 public:
  struct Entry {
    static constexpr uint32_t kUnused = UINT32_MAX;

    uint32_t batch = kUnused;
    uint32_t row = 0;
    uint32_t hash_bits = 0;
    std::atomic<bool> is_matched = false;

    bool is_used() const { return batch != kUnused; }
  };

  // Makes as many shares as it takes for one to fit `most_bytes`.
  KeyIndex(std::vector<KeyColumns> batches, int64_t most_bytes);

  size_t shares() const { return share_sizes_.size(); }
  // Of rows with one key, the first gets the entry. Fails if a later one is in the first `unique_batches`.
  void load_share(size_t share, size_t unique_batches, const Progress& progress);
  const std::vector<Entry>& entries() const { return entries_; }

  // Visits the rows whose keys fall into the loaded share, each with its entry or null. Thread-safe.
  void look_up(const KeyColumns& keys, const std::function<void(uint32_t row, Entry* entry)>& visit);

 private:
  // Calls `visit(row, hash_bits, entry)` with the key's entry, or the unused one where it would go.
  template <typename Visit>
  void probe(const KeyColumns& keys, Visit visit);
  size_t share_of(uint64_t hash) const;
  size_t place_of(uint64_t hash) const;

  std::vector<KeyColumns> batches_;
  std::vector<size_t> share_sizes_;
  size_t share_ = 0;
  std::vector<Entry> entries_;
};

}  // namespace skipstone::ingest
