// The bytes of a row group that reading some of its rows takes: what to fetch ahead from a remote file.
#pragma once

#include "scan/skipping/skipping.h"

namespace skipstone::scan {

// Fields are those of a ScanRequest.
std::vector<parquet::ByteRange> wanted_bytes(const OpenFile& file, const RowChoice& rows,
                                             const std::vector<iceberg::Field>& fields);

}  // namespace skipstone::scan
