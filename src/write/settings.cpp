#include "write/settings.h"

#include <arrow/util/compression.h>

#include <charconv>
#include <limits>
#include <map>

#include "base/error.h"
#include "base/text.h"

namespace skipstone::write {
namespace {

template <typename Number>
std::optional<Number> parse_number(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

// One property, if it is set.
class Property {
 public:
  Property(const Properties& properties, std::string key) : key_(std::move(key)) {
    if (const auto found = properties.find(key_); found != properties.end()) text_ = to_lower(found->second);
  }

  const std::optional<std::string>& text() const { return text_; }

  [[noreturn]] void refuse(std::string_view wanted) const {
    fail(ErrorKind::kInvalidInput, "The table property {} is '{}', but must be {}", key_, *text_, wanted);
  }

  std::optional<int64_t> integer(int64_t min = 1, int64_t max = std::numeric_limits<int64_t>::max()) const {
    if (!text_) return std::nullopt;
    const auto number = parse_number<int64_t>(*text_);
    if (number >= min && number <= max) return number;
    refuse(max == std::numeric_limits<int64_t>::max()
               ? fmt::format("a whole number, at least {}", min)
               : fmt::format("a whole number from {} to {}", min, max));
  }

  bool boolean(bool fallback) const {
    if (text_ && text_ != "true" && text_ != "false") refuse("true or false");
    return text_ ? text_ == "true" : fallback;
  }

  double probability(double fallback) const {
    if (!text_) return fallback;
    const double number = parse_number<double>(*text_).value_or(0);
    if (!(number > 0 && number < 1)) refuse("above 0 and below 1");
    return number;
  }

  MetricsMode metrics_mode(MetricsMode fallback) const {
    if (!text_) return fallback;
    if (text_ == "none") return {.counts = false, .bounds = false};
    if (text_ == "counts") return {.bounds = false};
    if (text_ == "full") return {.bound_length = std::nullopt};
    constexpr std::string_view kOpening = "truncate(";
    if (text_->starts_with(kOpening) && text_->ends_with(')')) {
      const auto length =
          parse_number<int64_t>(text_->substr(kOpening.size(), text_->size() - kOpening.size() - 1));
      if (length > 0) return {.bound_length = length};
    }
    refuse("none, counts, truncate(length) or full");
  }

 private:
  std::string key_;
  std::optional<std::string> text_;
};

void read_compression(const Properties& properties, Settings& settings) {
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
  const Property codec(properties, "write.parquet.compression-codec");
  const auto found = codecs.find(codec.text().value_or("zstd"));
  if (found == codecs.end()) codec.refuse("zstd, gzip, snappy, brotli, lz4 or uncompressed");
  settings.codec = found->second;

  const Property level(properties, "write.parquet.compression-level");
  if (level.text() && Codec::SupportsCompressionLevel(settings.codec)) {
    settings.compression_level = level.integer(check(Codec::MinimumCompressionLevel(settings.codec)),
                                               check(Codec::MaximumCompressionLevel(settings.codec)));
  }
}

}  // namespace

Settings settings_of(const Properties& properties) {
  Settings settings;
  const auto read = [&](const char* key, int64_t& value, int64_t min = 1) {
    value = Property(properties, key).integer(min).value_or(value);
  };
  read("write.target-file-size-bytes", settings.target_file_size);
  read("write.parquet.row-group-size-bytes", settings.row_group_bytes);
  read("write.parquet.page-size-bytes", settings.page_bytes);
  read("write.parquet.page-row-limit", settings.page_rows);
  read("write.parquet.dict-size-bytes", settings.dictionary_bytes, 0);
  read("write.parquet.bloom-filter-max-bytes", settings.bloom_filter_bytes, 32);
  read_compression(properties, settings);
  settings.delta_encoding = Property(properties, "skipstone.parquet.delta-encoding").boolean(true);
  return settings;
}

ColumnSettings column_settings_of(const Properties& properties, const std::string& name, int ordinal) {
  const auto of_column = [&](const std::string& key) {
    return Property(properties, key + ".column." + name);
  };
  const auto inferred =
      Property(properties, "write.metadata.metrics.max-inferred-column-defaults").integer(0);
  MetricsMode mode;
  if (inferred && ordinal >= *inferred) mode = {.counts = false, .bounds = false};
  mode = Property(properties, "write.metadata.metrics.default").metrics_mode(mode);

  ColumnSettings settings;
  settings.metrics = of_column("write.metadata.metrics").metrics_mode(mode);
  settings.parquet_statistics = of_column("write.parquet.stats-enabled").boolean(true);
  settings.dictionary = of_column("write.parquet.dict-encoding-enabled").boolean(true);
  settings.bloom_filter = of_column("write.parquet.bloom-filter-enabled").boolean(false);
  settings.bloom_filter_fpp =
      of_column("write.parquet.bloom-filter-fpp").probability(settings.bloom_filter_fpp);
  settings.bloom_filter_ndv = of_column("write.parquet.bloom-filter-ndv").integer();
  return settings;
}

void check_write_properties(const Properties& properties) {
  settings_of(properties);
  column_settings_of(properties, "", 0);
  constexpr std::string_view kMarker = ".column.";
  for (const auto& [key, value] : properties) {
    const size_t at = key.find(kMarker);
    if (at != std::string::npos) column_settings_of(properties, key.substr(at + kMarker.size()), 0);
  }
}

}  // namespace skipstone::write
