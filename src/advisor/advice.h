// What a layout would gain, said before anything is rewritten. It reads statistics and a bounded sample, and
// writes nothing.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "advisor/choose.h"
#include "rewrite/optimize.h"
#include "table/table.h"

namespace skipstone::advisor {

struct Advice {
  std::optional<layout::LayoutSpec> spec;  // absent when there is nothing to order by
  std::string reason;
  // Of the given files' rows. Absent without queries to judge by.
  std::optional<SharesRead> now;
  std::optional<SharesRead> afterwards;
};

// The layout that OPTIMIZE would give `files`, judged by the options' workload or else by the layout's own.
// Each file has its `stats`.
Advice advise(const table::Table& table, const std::vector<table::FileTask>& files,
              const rewrite::OptimizeOptions& options, const Resources& resources);

// The shares in one sentence; empty without them.
std::string describe_gain(const Advice& advice);

}  // namespace skipstone::advisor
