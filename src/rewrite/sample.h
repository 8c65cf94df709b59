// A random sample of the live rows of some data files, for fitting and choosing layouts. Seeded.
#pragma once

#include <limits>
#include <span>
#include <vector>

#include "base/resources.h"
#include "layout/layout.h"
#include "scan/files/source.h"
#include "table/file_task.h"

namespace skipstone::rewrite {

// Draws about `rows` rows, fewer where some are deleted or they would take too much memory, with the
// top-level columns that hold `field_ids`. They come from evenly spread stretches of `max_rows_read` rows in
// all, which bounds what is read.
layout::Sample sample_files(const scan::Source& source, std::span<const table::FileTask> files,
                            const std::vector<int>& field_ids, int64_t rows, const Resources& resources,
                            int64_t max_rows_read = std::numeric_limits<int64_t>::max());

// A file's rows, deleted ones included. Opens it if its manifest does not say.
int64_t stored_rows(const scan::Source& source, const table::FileTask& file);

}  // namespace skipstone::rewrite
