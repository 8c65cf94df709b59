// Reads the delete files of a data file. They are cached, because one often reaches many data files.
#pragma once

#include <mutex>

#include "scan/files/source.h"
#include "scan/rows/deleted_rows.h"
#include "table/file_task.h"

namespace skipstone::scan {

// One data file's deleted rows, read on first use, since skipping may leave none of its rows. Thread-safe.
class LazyDeletes {
 public:
  // Null when the task has no delete file. Every call must name the same task.
  const DeletedRows* get(const Source& source, const table::FileTask& task) const;

 private:
  mutable std::mutex mutex_;
  mutable std::optional<DeletedRows> deleted_;
};

}  // namespace skipstone::scan
