// The rows that a data file's delete files remove. Immutable, and so thread-safe.
//
// Delete files are cached, because one often reaches many data files.
#pragma once

#include <roaring/roaring64map.hh>
#include <span>
#include <unordered_set>

#include "parquet/read/cells.h"
#include "scan/files/source.h"
#include "table/file_task.h"

namespace skipstone::scan {

// The keys of all equality deletes on one set of fields. NULL equals NULL.
struct DeletedKeys {
  std::vector<int> field_ids;
  std::unordered_set<std::string> keys;

  // `columns` are those of `field_ids`. Sets each row's byte to 1 if it is kept.
  void mark_kept(std::span<const parquet::Cells* const> columns, size_t count, uint8_t* kept) const;
};

class Deletes {
 public:
  Deletes(const Source& source, const table::FileTask& task);

  const roaring::Roaring64Map& positions() const { return *positions_; }
  const std::vector<std::shared_ptr<const DeletedKeys>>& keys() const { return keys_; }

  // For `count` positions from `first`. Returns false, and writes nothing, when none is deleted by position.
  bool mark_kept(int64_t first, size_t count, uint8_t* kept) const;

 private:
  std::shared_ptr<const roaring::Roaring64Map> positions_;
  std::vector<std::shared_ptr<const DeletedKeys>> keys_;
};

}  // namespace skipstone::scan
