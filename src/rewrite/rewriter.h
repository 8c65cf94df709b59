// Does OPTIMIZE's jobs: reads their files and writes new ones. Commits nothing. Thread-safe.
#pragma once

#include <optional>
#include <vector>

#include "base/resources.h"
#include "rewrite/jobs.h"
#include "scan/source.h"
#include "table/transaction.h"
#include "write/table_writer.h"

namespace skipstone::rewrite {

class Rewriter {
 public:
  // Without a layout, rows keep their order.
  Rewriter(const table::Table& table, std::optional<layout::LayoutSpec> layout, int64_t target_file_size);

  // Advances the progress by twice the job's rows: they are read, then written.
  table::FileChanges rewrite(const Job& job, const Resources& resources) const;
  // One position delete file, or on a v3 table one deletion vector, in place of the file's several.
  table::FileChanges merge_deletes(const table::FileTask& file, const Resources& resources) const;

 private:
  std::shared_ptr<const layout::Layout> fit_layout(const Job& job, const Resources& resources) const;

  scan::Source source_;
  write::Target target_;
  write::WriteOptions options_;
};

}  // namespace skipstone::rewrite
