// A Parquet schema as a tree of columns, each with its Arrow type and its levels.
#pragma once

#include <parquet/arrow/schema.h>

namespace skipstone::parquet {

// As parquet-cpp gives it, except that a map may have optional keys, as Athena writes them. INT96 is in
// microseconds. The manifest refers to `schema`, and to its own fields, so it may be moved but not copied.
::parquet::arrow::SchemaManifest columns_of(const ::parquet::SchemaDescriptor& schema);

}  // namespace skipstone::parquet
