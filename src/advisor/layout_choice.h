// Which layout an OPTIMIZE works with, and what the table keeps of it.
#pragma once

#include <span>

#include "rewrite/optimize.h"
#include "table/table.h"

namespace skipstone::advisor {

// `files` are those that the statement may rewrite.
rewrite::LayoutChoice choose_layout(const table::Table& table, std::span<const table::FileTask> files,
                                    const rewrite::OptimizeOptions& options, const Resources& resources);

// OPTIMIZE, in the layout that choose_layout() gives.
rewrite::OptimizeResult optimize(const table::Table& table, const rewrite::OptimizeOptions& options,
                                 const Resources& resources);

}  // namespace skipstone::advisor
