// What a Parquet file's schema means in Iceberg's types.
#pragma once

#include <parquet/type_fwd.h>

#include <memory>
#include <string>
#include <vector>

#include "iceberg/types/schema.h"
#include "io/storage.h"

namespace skipstone::ingest {

constexpr int kNoFieldId = -1;

// Fails as kCorrupt, naming the file.
std::shared_ptr<::parquet::FileMetaData> read_footer(io::Storage& storage, const std::string& location);

// The types that readers can take the stored values for, with no copy. Any other is refused by name. Ids are
// the file's own, or kNoFieldId. The primitive fields, depth first, are the file's leaf columns in order.
std::vector<iceberg::Field> fields_of(const ::parquet::SchemaDescriptor& schema, const std::string& file);

// What DuckDB's reader would change without a word. Columns are named by their top-level field.
struct ParquetHazards {
  std::vector<std::string> int96;
  std::vector<std::string> zoned_nanoseconds;  // only where some value is no whole microsecond
  std::vector<std::string> wide_decimals;      // of more than 38 digits
};

ParquetHazards find_hazards(io::Storage& storage, const std::string& location);

}  // namespace skipstone::ingest
