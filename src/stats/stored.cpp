#include "stats/stored.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/numbers.h"
#include "iceberg/puffin/puffin.h"
#include "iceberg/types/single_value.h"
#include "stats/sketches.h"

namespace skipstone::stats {
namespace {

using nlohmann::json;

constexpr const char* kThetaBlob = "apache-datasketches-theta-v1";
constexpr const char* kColumnBlob = "skipstone-column-v1";
constexpr const char* kSampleBlob = "skipstone-sample-v1";
constexpr int64_t kDecodedBytesPerByte = 4;

// A blob of ours is a run of items, each a 32-bit size and then its bytes. NULL has this size and no bytes.
constexpr uint32_t kNullSize = UINT32_MAX;

struct ItemWriter {
  const iceberg::Type& type;
  std::string out;

  void size(uint32_t size) { out.append(reinterpret_cast<const char*>(&size), sizeof(size)); }
  void bytes(std::string_view bytes) {
    size(bytes.size());
    out += bytes;
  }
  void number(int64_t number) { bytes({reinterpret_cast<const char*>(&number), sizeof(number)}); }
  void value(const Value& value) {
    value.is_null() ? size(kNullSize) : bytes(iceberg::encode_value(value, type));
  }
};

struct ItemReader {
  const iceberg::Type& type;
  std::string_view rest;

  [[noreturn]] static void damaged() { fail(ErrorKind::kCorrupt, "a blob is damaged"); }
  std::string_view take(size_t size) {
    if (rest.size() < size) damaged();
    return std::exchange(rest, rest.substr(size)).substr(0, size);
  }
  std::optional<std::string_view> item() {
    uint32_t size = 0;
    std::memcpy(&size, take(sizeof(size)).data(), sizeof(size));
    return size == kNullSize ? std::nullopt : std::optional(take(size));
  }
  std::string_view bytes() { return item().value_or(""); }
  int64_t number() {
    const Value value = iceberg::decode_value(bytes(), {iceberg::TypeId::kLong});
    if (value.is_null() || value.as_integer() < 0) damaged();
    return value.as_integer();
  }
  Value value() {
    const auto stored = item();
    // A cut value is no longer of its fixed length.
    if (stored && type.value_kind() == Value::Kind::kBytes) return Value::bytes(std::string(*stored));
    return stored ? iceberg::decode_value(*stored, type) : Value();
  }
  std::vector<Value> ascending_values() {
    std::vector<Value> values;
    while (!rest.empty()) values.push_back(value());
    if (!std::is_sorted(values.begin(), values.end())) damaged();
    return values;
  }
};

std::string encode_column(const ColumnStatistics& column, const Statistics& statistics) {
  ItemWriter writer{column.type};
  writer.bytes(column.type.to_string());
  const auto sampled = static_cast<int64_t>(statistics.sample ? statistics.sample->rows() : 0);
  for (const int64_t number :
       {statistics.rows, sampled, column.nulls, column.total_bytes, column.longest_bytes})
    writer.number(number);
  if (!column.has_values) return writer.out;
  writer.number(column.distinct);
  writer.value(column.min);
  writer.value(column.max);
  writer.bytes(column.frequent_sketch);
  for (const Value& bound : column.histogram.bounds) writer.value(bound);
  return writer.out;
}

// Nothing if the column's type has changed, since its values would hash differently now.
std::optional<ColumnStatistics> decode_column(std::string_view blob, const iceberg::Type& type, int64_t& rows,
                                              int64_t& sampled) {
  ItemReader reader{type, blob};
  const bool has_same_type = reader.bytes() == type.to_string();
  ColumnStatistics column{.type = type};
  for (int64_t* number : {&rows, &sampled, &column.nulls, &column.total_bytes, &column.longest_bytes})
    *number = reader.number();
  if (!has_same_type) return std::nullopt;
  column.has_values = !reader.rest.empty();
  if (!column.has_values) return column;
  column.distinct = reader.number();
  column.min = reader.value();
  column.max = reader.value();
  column.frequent_sketch = reader.bytes();
  column.common = frequent_values(column.frequent_sketch, type);
  column.histogram.bounds = reader.ascending_values();
  const std::vector<Value>& bounds = column.histogram.bounds;
  if (!bounds.empty() && (bounds.size() < 2 || bounds[0].is_null())) ItemReader::damaged();
  return column;
}

std::string encode_sample(const SampleColumn& column, const iceberg::Type& type) {
  ItemWriter writer{type};
  writer.bytes({reinterpret_cast<const char*>(column.codes.data()), column.codes.size() * sizeof(uint16_t)});
  for (const Value& value : column.values) writer.value(value);
  return writer.out;
}

SampleColumn decode_sample(std::string_view blob, const iceberg::Type& type, size_t rows) {
  ItemReader reader{type, blob};
  const std::string_view codes = reader.bytes();
  if (codes.size() != rows * sizeof(uint16_t)) ItemReader::damaged();
  SampleColumn column{reader.ascending_values(), std::vector<uint16_t>(rows)};
  std::ranges::copy(codes, reinterpret_cast<char*>(column.codes.data()));
  if (column.values.size() > kMaxSampleRows ||
      (rows > 0 && std::ranges::max(column.codes) >= column.values.size()))
    ItemReader::damaged();
  return column;
}

Statistics decode(const std::shared_ptr<arrow::Buffer>& file, const std::string& location,
                  const iceberg::Schema& schema, bool with_sketches) try {
  Statistics statistics;
  int64_t sampled = 0;
  std::shared_ptr<EncodedSample> sample;
  // A field's own blob comes before its other two.
  for (const iceberg::BlobMetadata& blob :
       iceberg::parse_puffin_footer(std::string_view(*file), location).blobs) {
    const iceberg::Field* field = blob.fields.empty() ? nullptr : schema.find(blob.fields[0]);
    if (field == nullptr || field->type.is_nested()) continue;
    const auto read = [file, blob, location] {
      return iceberg::read_blob(std::string_view(*file), blob, location);
    };
    const auto column = statistics.columns.find(field->id);
    if (blob.type == kColumnBlob) {
      if (auto decoded = decode_column(read(), field->type, statistics.rows, sampled))
        statistics.columns[field->id] = *std::move(decoded);
    } else if (column != statistics.columns.end() && blob.type == kThetaBlob && with_sketches) {
      column->second.theta_sketch = read();
    } else if (column != statistics.columns.end() && blob.type == kSampleBlob) {
      if (!sample) statistics.sample = sample = std::make_shared<EncodedSample>(sampled);
      sample->add(field->id, [read, type = field->type, rows = sample->rows()] {
        return decode_sample(read(), type, rows);
      });
    }
  }
  return statistics;
} catch (const std::exception& error) {
  fail(ErrorKind::kCorrupt, "The statistics in {} are damaged, and ANALYZE replaces them: {}", location,
       error.what());
}

}  // namespace

iceberg::StatisticsFile write_statistics(io::Storage& storage, const std::string& location,
                                         const Statistics& statistics, const iceberg::Snapshot& snapshot) {
  iceberg::PuffinWriter writer;
  json listed = json::array();
  int64_t blobs_end = 4;
  const auto add = [&](const char* type, int field_id, std::string_view bytes,
                       const iceberg::Properties& properties = {}) {
    const iceberg::BlobMetadata blob = writer.add({.type = type,
                                                   .fields = {field_id},
                                                   .snapshot_id = snapshot.snapshot_id,
                                                   .sequence_number = snapshot.sequence_number,
                                                   .compression = "zstd",
                                                   .properties = properties},
                                                  bytes);
    blobs_end = blob.offset + blob.length;
    // PyIceberg refuses a whole table whose metadata lists a blob of a type that it does not know.
    if (blob.type != kThetaBlob) return;
    listed.push_back({{"type", type},
                      {"snapshot-id", blob.snapshot_id},
                      {"sequence-number", blob.sequence_number},
                      {"fields", blob.fields},
                      {"properties", properties}});
  };
  for (const auto& [id, column] : statistics.columns) {
    add(kColumnBlob, id, encode_column(column, statistics));
    if (!column.has_values) continue;
    add(kThetaBlob, id, column.theta_sketch, {{"ndv", std::to_string(theta_estimate(column.theta_sketch))}});
    if (statistics.sample) add(kSampleBlob, id, encode_sample(statistics.sample->column(id), column.type));
  }
  const std::string file = std::move(writer).finish();
  storage.write(location, file);
  const json rest{{"file-footer-size-in-bytes", std::ssize(file) - blobs_end}, {"blob-metadata", listed}};
  return {snapshot.snapshot_id, location, std::ssize(file), rest.dump()};
}

bool is_ours(const iceberg::StatisticsFile& entry) { return entry.path.ends_with(kFileSuffix); }

std::shared_ptr<const Statistics> read_statistics(io::Storage& storage, const iceberg::StatisticsFile& entry,
                                                  const iceberg::Schema& schema) {
  const std::string key =
      fmt::format("{}:{}:{}:{}", schema.schema_id, entry.snapshot_id, entry.file_size, entry.path);
  if (auto cached = storage.cache()->find<Statistics>(key)) return cached;
  const auto file = storage.read(entry.path);
  auto statistics = std::make_shared<const Statistics>(decode(file, entry.path, schema, false));
  storage.cache()->insert(key, statistics, kDecodedBytesPerByte * file->size());
  return statistics;
}

Statistics read_with_sketches(io::Storage& storage, const iceberg::StatisticsFile& entry,
                              const iceberg::Schema& schema) {
  return decode(storage.read(entry.path), entry.path, schema, true);
}

std::map<int, int64_t> listed_distinct_counts(const iceberg::StatisticsFile& entry) {
  std::map<int, int64_t> counts;
  try {
    for (const json& blob : json::parse(entry.unknown_json).value("blob-metadata", json::array())) {
      if (blob.at("type") != kThetaBlob || blob.at("fields").size() != 1 || !blob.contains("properties"))
        continue;
      const auto count = parse_integer(blob["properties"].value("ndv", ""));
      if (count && *count >= 0) counts[blob["fields"][0].get<int>()] = *count;
    }
  } catch (const json::exception& error) {
    fail(ErrorKind::kCorrupt, "The table's description of {} is damaged: {}", entry.path, error.what());
  }
  return counts;
}

}  // namespace skipstone::stats
