// The rows of a data file that its delete files remove. Immutable, and so thread-safe.
#pragma once

#include <roaring/roaring64map.hh>
#include <span>
#include <unordered_set>

#include "parquet/read/cells.h"

namespace skipstone::scan {

// The keys of all equality deletes on one set of fields. NULL equals NULL.
struct DeletedKeys {
  std::vector<int> field_ids;
  std::unordered_set<std::string> keys;

  // In both, `columns` are those of `field_ids`.
  static void append_key(std::span<const parquet::Cells* const> columns, size_t row, std::string& key);
  // Sets each row's byte to 1 if it is kept.
  void mark_kept(std::span<const parquet::Cells* const> columns, size_t count, uint8_t* kept) const;
};

struct DeletedRows {
  std::shared_ptr<const roaring::Roaring64Map> positions;  // not null
  std::vector<std::shared_ptr<const DeletedKeys>> keys;

  // For `count` positions from `first`. Returns false, and writes nothing, when none is deleted by position.
  bool mark_kept(int64_t first, size_t count, uint8_t* kept) const;
};

}  // namespace skipstone::scan
