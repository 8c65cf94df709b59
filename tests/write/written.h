// A place to write files, and parquet-cpp to read them back.
#pragma once

#include <arrow/api.h>
#include <arrow/io/file.h>
#include <parquet/arrow/reader.h>

#include "base/error.h"
#include "parquet/write/format.h"
#include "support/files.h"
#include "write/batches.h"
#include "write/target.h"

namespace skipstone::write {

inline Target target_in(const testing::TempDir& dir, iceberg::Schema schema, Properties properties = {}) {
  return {
      .storage = io::make_storage(),
      .new_location = [&dir](const auto&, const auto&,
                             std::string_view suffix) { return dir / (random_uuid() + std::string(suffix)); },
      .schema = std::move(schema),
      .properties = std::move(properties)};
}

inline std::unique_ptr<::parquet::ParquetFileReader> open_parquet(const std::string& path) {
  return ::parquet::ParquetFileReader::OpenFile(path);
}

inline Batch read_back(const std::string& path, const iceberg::Schema& schema) {
  ::parquet::ArrowReaderProperties properties;
  properties.set_arrow_extensions_enabled(false);
  properties.set_pre_buffer(false);
  const auto reader =
      check(::parquet::arrow::FileReader::Make(arrow::default_memory_pool(), open_parquet(path), properties));
  return parquet::Format(schema, {}, false)
      .conform(*check(check(reader->ReadTable())->CombineChunksToBatch()));
}

}  // namespace skipstone::write
