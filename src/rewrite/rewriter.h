// Does OPTIMIZE's jobs: reads their files and writes new ones. Commits nothing. Thread-safe.
#pragma once

#include <optional>
#include <vector>

#include "base/resources.h"
#include "rewrite/jobs.h"
#include "scan/files/source.h"
#include "table/transaction.h"
#include "write/table_writer.h"

namespace skipstone::rewrite {

// All that fitting a layout to a job takes. The same always gives the same layout.
struct Fitting {
  layout::BlockSizes sizes;
  layout::Sample sample;
  int64_t bucket_rows = 0;

  std::shared_ptr<const layout::Layout> fit(const layout::LayoutSpec& spec) const {
    return layout::Layout::fit(spec, sizes, sample, bucket_rows);
  }
};

// Fails if the files have no deletes, and yet held another number of rows than the manifests say.
void check_rows_read(const Job& job, int64_t rows);

class Rewriter {
 public:
  // Without a layout, rows keep their order. `file_mark` goes into the name of each new file.
  Rewriter(const table::Table& table, std::optional<layout::LayoutSpec> layout, int64_t target_file_size,
           std::string file_mark = {});

  // Advances the progress by twice the job's rows: they are read, then written.
  table::FileChanges rewrite(const Job& job, const Resources& resources) const;
  // One position delete file, or on a v3 table one deletion vector, in place of the file's several.
  table::FileChanges merge_deletes(const table::FileTask& file, const Resources& resources) const;

  // The steps of rewrite(), for a job that several machines share.
  const std::optional<layout::LayoutSpec>& layout() const { return options_.layout; }
  int64_t target_file_size() const { return *options_.target_file_size; }
  iceberg::Schema columns() const;
  // For `shards` writers, each with `of_writer`. Nothing where a writer had better fit the layout itself.
  std::optional<Fitting> sample_to_fit(const Job& job, const Resources& resources, const Resources& of_writer,
                                       int64_t shards) const;
  std::unique_ptr<write::TableWriter> new_writer(std::shared_ptr<const layout::Layout> fitted,
                                                 std::optional<write::RunTag> tag,
                                                 const Resources& resources) const;

 private:
  scan::Source source_;
  write::Target target_;
  write::WriteOptions options_;
};

}  // namespace skipstone::rewrite
