// A new object, as a stream. A small one is a single request; a large one goes up in parts while it is
// written. The object appears whole when the stream is closed, and not at all if it is only destroyed.
//
// The stream holds the part that it is filling. Parts go up beside it only if the budget has room for them.
#pragma once

#include <functional>

#include "base/memory_budget.h"
#include "io/s3/client.h"

namespace skipstone::io {

// Asked before each request, since credentials may be renewed meanwhile.
using S3ClientSource = std::function<std::shared_ptr<const S3Client>()>;

std::shared_ptr<arrow::io::OutputStream> start_upload(S3ClientSource client, std::string location,
                                                      std::shared_ptr<Counters> counters, Workers background,
                                                      std::shared_ptr<MemoryBudget> budget);

}  // namespace skipstone::io
