// Copies cells into Arrow arrays, in the form of iceberg/types/arrow_schema.h.
#pragma once

#include <arrow/type_fwd.h>

#include "parquet/read/cells.h"

namespace skipstone::parquet {

// `valid` has a byte for each value, or is null when none is NULL.
std::shared_ptr<arrow::Array> to_array(const iceberg::Type& type, const uint8_t* cells, const uint8_t* valid,
                                       size_t count);
std::shared_ptr<arrow::Array> to_array(const iceberg::Type& type, Cells& cells, size_t count);

// Null when `valid` is, or holds only ones.
std::shared_ptr<arrow::Buffer> to_bitmap(const uint8_t* valid, size_t count);

}  // namespace skipstone::parquet
