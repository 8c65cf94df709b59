// A folder of plain Parquet files, Hive-style or flat, described as an Iceberg table from its footers alone.
// Nothing is written.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/resources.h"
#include "iceberg/manifests/data_file.h"
#include "iceberg/metadata/table_metadata.h"
#include "io/storage.h"

namespace skipstone::ingest {

struct ParquetFolder {
  // The union of the files' columns, then those of the key=value folders. Files are matched to it by name.
  iceberg::Schema schema;
  iceberg::PartitionSpec spec;           // an identity field for each level of key=value folders
  std::vector<iceberg::DataFile> files;  // by path, with those metrics that can be trusted
};

ParquetFolder describe_parquet_folder(io::Storage& storage, const std::string& folder,
                                      const Resources& resources);

}  // namespace skipstone::ingest
