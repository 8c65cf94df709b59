// Keeps deleted values out of a layout. A learned layout holds its queries, and a query may name a value,
// such as a customer's address, that the user has since deleted.
#pragma once

#include <span>

#include "base/resources.h"
#include "scan/files/source.h"
#include "table/file_task.h"
#include "workload/workload.h"

namespace skipstone::rewrite {

// The workload with only values of the files' live rows as constants. A range passes the same live rows as
// before or, if it passed none, those with the next value. Reads the filtered columns in full.
workload::Workload with_live_constants(workload::Workload workload, const scan::Source& source,
                                       std::span<const table::FileTask> files, const Resources& resources);

}  // namespace skipstone::rewrite
