#include "parquet/write/settings.h"

#include <arrow/util/compression.h>

#include <algorithm>
#include <charconv>
#include <map>

#include "base/error.h"
#include "base/text.h"
#include "iceberg/metadata/properties.h"

namespace skipstone::parquet {
namespace {

using iceberg::boolean_property;
using iceberg::integer_property;

// In lower case. Another engine may have set it, so it is validated again.
std::optional<std::string> valid_text(const iceberg::Properties& properties, const std::string& key) {
  const auto found = properties.find(key);
  if (found == properties.end()) return std::nullopt;
  iceberg::validate_property(key, found->second);
  return to_lower(found->second);
}

MetricsMode metrics_mode(const iceberg::Properties& properties, const std::string& key,
                         MetricsMode fallback) {
  const std::optional<std::string> mode = valid_text(properties, key);
  if (!mode) return fallback;
  if (mode == "none") return {.counts = false, .bounds = false};
  if (mode == "counts") return {.bounds = false};
  if (mode == "full") return {.bound_length = std::nullopt};
  return {.bound_length = std::stoll(mode->substr(mode->find('(') + 1))};
}

double probability(const iceberg::Properties& properties, const std::string& key, double fallback) {
  const std::optional<std::string> text = valid_text(properties, key);
  if (!text) return fallback;
  double number = 0;
  const char* end = text->data() + text->size();
  if (std::from_chars(text->data(), end, number).ptr != end || !(number > 0 && number < 1)) {
    fail(ErrorKind::kInvalidInput, "The table property '{}' must be above 0 and below 1, not '{}'", key,
         *text);
  }
  return number;
}

void read_compression(const iceberg::Properties& properties, WriteSettings& settings) {
  using arrow::Compression;
  using arrow::util::Codec;
  static const std::map<std::string, Compression::type> codecs = {
      {"zstd", Compression::ZSTD},
      {"gzip", Compression::GZIP},
      {"snappy", Compression::SNAPPY},
      {"brotli", Compression::BROTLI},
      {"lz4", Compression::LZ4},
      {"lz4_raw", Compression::LZ4},
      {"uncompressed", Compression::UNCOMPRESSED}};
  settings.codec = codecs.at(valid_text(properties, "write.parquet.compression-codec").value_or("zstd"));
  const auto level = valid_text(properties, "write.parquet.compression-level");
  if (level && Codec::SupportsCompressionLevel(settings.codec)) {
    settings.compression_level =
        std::clamp<int64_t>(std::stoll(*level), check(Codec::MinimumCompressionLevel(settings.codec)),
                            check(Codec::MaximumCompressionLevel(settings.codec)));
  }
}

}  // namespace

WriteSettings settings_of(const iceberg::Properties& properties) {
  constexpr int64_t kSmallestBloomFilter = 32;
  WriteSettings settings;
  const auto read = [&](const char* key, int64_t& value) {
    if (const auto text = valid_text(properties, key)) value = std::stoll(*text);
  };
  read("write.target-file-size-bytes", settings.target_file_size);
  read("write.parquet.row-group-size-bytes", settings.row_group_bytes);
  read("write.parquet.page-size-bytes", settings.page_bytes);
  read("write.parquet.page-size-bytes", settings.plain_string_page_bytes);
  read("write.parquet.page-row-limit", settings.page_rows);
  read("write.parquet.dict-size-bytes", settings.dictionary_bytes);
  read("write.parquet.bloom-filter-max-bytes", settings.bloom_filter_bytes);
  settings.bloom_filter_bytes = std::max(settings.bloom_filter_bytes, kSmallestBloomFilter);
  read_compression(properties, settings);
  settings.delta_encoding =
      boolean_property(properties, "skipstone.parquet.delta-encoding", settings.delta_encoding);
  return settings;
}

ColumnSettings column_settings_of(const iceberg::Properties& properties, const std::string& name,
                                  int ordinal) {
  const std::string column = ".column." + name;
  MetricsMode mode;
  if (ordinal >=
      integer_property(properties, "write.metadata.metrics.max-inferred-column-defaults", ordinal + 1)) {
    mode = {.counts = false, .bounds = false};
  }
  mode = metrics_mode(properties, "write.metadata.metrics.default", mode);

  ColumnSettings settings;
  settings.metrics = metrics_mode(properties, "write.metadata.metrics" + column, mode);
  settings.parquet_statistics = boolean_property(properties, "write.parquet.stats-enabled" + column, true);
  settings.dictionary = boolean_property(properties, "write.parquet.dict-encoding-enabled" + column, true);
  settings.bloom_filter = boolean_property(properties, "write.parquet.bloom-filter-enabled" + column, false);
  settings.bloom_filter_fpp =
      probability(properties, "write.parquet.bloom-filter-fpp" + column, settings.bloom_filter_fpp);
  const int64_t distinct = integer_property(properties, "write.parquet.bloom-filter-ndv" + column, 0);
  if (distinct > 0) settings.bloom_filter_ndv = distinct;
  return settings;
}

void check_write_properties(const iceberg::Properties& properties) {
  settings_of(properties);
  constexpr std::string_view kMarker = ".column.";
  for (const auto& [key, value] : properties) {
    const size_t at = key.find(kMarker);
    if (at != std::string::npos) column_settings_of(properties, key.substr(at + kMarker.size()), 0);
  }
}

}  // namespace skipstone::parquet
