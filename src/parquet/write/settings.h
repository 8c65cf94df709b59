// The table properties that govern writing, parsed. A value that makes no sense is refused by name.
#pragma once

#include <arrow/util/type_fwd.h>

#include <cstdint>
#include <optional>
#include <string>

#include "iceberg/metadata/table_metadata.h"

namespace skipstone::parquet {

struct WriteSettings {
  int64_t target_file_size = int64_t{512} << 20;
  int64_t row_group_bytes = int64_t{128} << 20;  // at most, before encoding
  int64_t page_bytes = int64_t{1} << 20;         // about at most, before encoding
  int64_t page_rows = int64_t{1} << 30;          // at most
  // A reader that wants one of these strings must decompress and walk its whole page.
  int64_t plain_string_page_bytes = int64_t{32} << 10;
  int64_t dictionary_bytes = int64_t{2} << 20;
  int64_t bloom_filter_bytes = int64_t{1} << 20;
  arrow::Compression::type codec = arrow::Compression::ZSTD;
  std::optional<int> compression_level;
  // Off unless asked for, since the vectorized reader of Iceberg's Java library lacks it before version 1.10.
  bool delta_encoding = false;
};

// What a manifest may say about a column.
struct MetricsMode {
  bool counts = true;
  bool bounds = true;
  std::optional<int64_t> bound_length = 16;  // in characters of a string, or bytes of a binary
};

struct ColumnSettings {
  MetricsMode metrics;
  bool parquet_statistics = true;
  bool dictionary = true;
  bool bloom_filter = false;
  double bloom_filter_fpp = 0.01;
  std::optional<int64_t> bloom_filter_ndv;
};

WriteSettings settings_of(const iceberg::Properties& properties);
// `name` is dotted. `ordinal` is the column's place among the schema's primitive fields.
ColumnSettings column_settings_of(const iceberg::Properties& properties, const std::string& name,
                                  int ordinal);

// Refuses properties that would make every later write fail.
void check_write_properties(const iceberg::Properties& properties);

}  // namespace skipstone::parquet
