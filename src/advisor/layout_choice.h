// Which layout an OPTIMIZE works with, and what the table keeps of it.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "layout/layout.h"
#include "rewrite/optimize.h"
#include "table/table.h"

namespace skipstone::rewrite {

struct LayoutChoice {
  std::optional<layout::LayoutSpec> spec;  // the named or kept layout; else the table's sort order, if any
  bool is_kept = false;                    // the table keeps it, or is about to
  bool is_asked_for = false;               // the statement names a layout or block sizes
  bool is_new = false;                     // it differs from what the table kept before
  std::string note;                        // how it was learned, or how the workload has drifted
};

// `files` are those that the statement may rewrite.
LayoutChoice choose_layout(const table::Table& table, std::span<const table::FileTask> files,
                           const OptimizeOptions& options, const Resources& resources);

}  // namespace skipstone::rewrite
