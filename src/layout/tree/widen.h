// From the queries that were seen to those that are likely to come, so that a layout learns their shapes and
// not their constants.
#pragma once

#include "layout/layout.h"

namespace skipstone::layout {

// About `count` queries of equal weight, always the same ones. They have the shapes of `workload`, each test
// taken from any query of that shape. Where constants seldom repeat, a test then moves onto a value of the
// sample near it. A few more look up single rows in each of `fields`, so that no region is left unordered.
// The sample has rows, evenly weighted, and `fields`; tests of other fields stay as they are.
workload::Workload widen(const workload::Workload& workload, const std::vector<int>& fields,
                         const Sample& sample, size_t count);

}  // namespace skipstone::layout
