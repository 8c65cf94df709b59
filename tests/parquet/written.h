// Writing files with our encoder, and reading them back with parquet-cpp.
#pragma once

#include <arrow/api.h>
#include <parquet/arrow/reader.h>

#include <numeric>

#include "base/error.h"
#include "parquet/write/file_builder.h"
#include "support/files.h"

namespace skipstone::parquet {

using iceberg::Properties;

inline Properties with_bloom_filters(const iceberg::Schema& schema) {
  Properties properties;
  const Format format(schema, {}, false);
  for (const Leaf& leaf : format.leaves())
    properties["write.parquet.bloom-filter-enabled.column." + leaf.name] = "true";
  return properties;
}

inline iceberg::DataFile write_file(const std::string& path, const Format& format,
                                    const arrow::RecordBatchVector& row_groups) {
  static const auto storage = io::make_storage();
  FileBuilder file(format, *storage, {.path = path});
  for (const auto& batch : row_groups) {
    std::vector<uint32_t> rows(batch->num_rows());
    std::iota(rows.begin(), rows.end(), 0);
    const auto conformed = format.conform(*batch);
    const RowGroupRows group{conformed.get(), rows, {batch->num_rows()}};
    file.append(std::move(encode_row_groups(format, std::span(&group, 1), Workers())[0]));
  }
  return file.finish();
}

// It verifies the checksums of pages.
inline std::unique_ptr<::parquet::ParquetFileReader> open_parquet(const std::string& path) {
  ::parquet::ReaderProperties properties;
  properties.set_page_checksum_verification(true);
  return ::parquet::ParquetFileReader::OpenFile(path, false, properties);
}

inline std::shared_ptr<arrow::RecordBatch> read_back(const std::string& path, const Format& format) {
  ::parquet::ArrowReaderProperties properties;
  properties.set_arrow_extensions_enabled(false);
  properties.set_pre_buffer(false);
  const auto reader =
      check(::parquet::arrow::FileReader::Make(arrow::default_memory_pool(), open_parquet(path), properties));
  return format.conform(*check(check(reader->ReadTable())->CombineChunksToBatch()));
}

}  // namespace skipstone::parquet
