#include <algorithm>
#include <cmath>
#include <set>

#include "iceberg/avro/avro.h"
#include "iceberg/avro/avro_schema.h"
#include "iceberg/encoding/json.h"
#include "iceberg/manifests/manifest.h"
#include "iceberg/manifests/remapped_fields.h"
#include "iceberg/types/calendar.h"
#include "iceberg/types/single_value.h"
#include "iceberg/types/uuid_bounds.h"

namespace skipstone::iceberg {
namespace {

// Avro allows only letters, digits and underscores, and no digit first. Readers go by the field id.
std::string avro_name(std::string_view name) {
  std::string result = name.empty() || (name[0] >= '0' && name[0] <= '9') ? "_" : "";
  for (const char c : name) {
    const bool allowed =
        (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
    result += allowed ? std::string(1, c) : fmt::format("_x{:X}", static_cast<uint8_t>(c));
  }
  return result;
}

// An escaped name can equal another field's, so it is lengthened until it is free. Valid names stay as they
// are.
std::vector<std::string> avro_names(const PartitionSpec& spec) {
  std::set<std::string> own_names;
  for (const PartitionField& field : spec.fields) own_names.insert(field.name);
  std::vector<std::string> names;
  for (const PartitionField& field : spec.fields) {
    std::string name = avro_name(field.name);
    while ((name != field.name && own_names.contains(name)) || std::ranges::count(names, name) > 0)
      name += '_';
    names.push_back(std::move(name));
  }
  return names;
}

std::string avro_type(const Type& type, int field_id) {
  const auto fixed = [&](int size, std::string_view more) {
    return fmt::format(R"({{"type":"fixed","name":"fixed_{}","size":{}{}}})", field_id, size, more);
  };
  if (is_timestamp(type)) {
    return fmt::format(R"({{"type":"long","logicalType":"timestamp-{}","adjust-to-utc":{}}})",
                       ticks_per_second(type) == 1'000'000 ? "micros" : "nanos",
                       type.id == TypeId::kTimestampTz || type.id == TypeId::kTimestampTzNs);
  }
  switch (type.id) {
    case TypeId::kDecimal:
      return fixed(
          decimal_byte_width(type.precision),
          fmt::format(R"(,"logicalType":"decimal","precision":{},"scale":{})", type.precision, type.scale));
    case TypeId::kDate:
      return R"({"type":"int","logicalType":"date"})";
    case TypeId::kTime:
      return R"({"type":"long","logicalType":"time-micros"})";
    case TypeId::kUuid:
      return fixed(16, R"(,"logicalType":"uuid")");
    case TypeId::kFixed:
      return fixed(type.length, "");
    case TypeId::kBinary:
      return std::string(avro::kBytes);
    default:
      return fmt::format("\"{}\"", type.to_string());
  }
}

// write_entry() follows this field for field.
std::string entry_schema(int version, const PartitionSpec& spec, const std::vector<Type>& types) {
  using namespace avro;
  const std::vector<std::string> names = avro_names(spec);
  std::vector<std::string> partition;
  partition.reserve(types.size());
  for (size_t i = 0; i < types.size(); ++i) {
    const PartitionField& field = spec.fields[i];
    partition.push_back(optional_field(field.field_id, names[i], avro_type(types[i], field.field_id)));
  }
  std::vector<std::string> file = {required_field(134, "content", kInt),
                                   required_field(100, "file_path", kString),
                                   required_field(101, "file_format", kString),
                                   required_field(102, "partition", record_type("r102", partition)),
                                   required_field(103, "record_count", kLong),
                                   required_field(104, "file_size_in_bytes", kLong),
                                   optional_field(108, "column_sizes", map_type(117, kLong)),
                                   optional_field(109, "value_counts", map_type(119, kLong)),
                                   optional_field(110, "null_value_counts", map_type(121, kLong)),
                                   optional_field(137, "nan_value_counts", map_type(138, kLong)),
                                   optional_field(125, "lower_bounds", map_type(126, kBytes)),
                                   optional_field(128, "upper_bounds", map_type(129, kBytes)),
                                   optional_field(131, "key_metadata", kBytes),
                                   optional_field(132, "split_offsets", list_type(133, kLong)),
                                   optional_field(135, "equality_ids", list_type(136, kInt)),
                                   optional_field(140, "sort_order_id", kInt),
                                   optional_field(143, "referenced_data_file", kString)};
  if (version >= 3) {
    file.push_back(optional_field(142, "first_row_id", kLong));
    file.push_back(optional_field(144, "content_offset", kLong));
    file.push_back(optional_field(145, "content_size_in_bytes", kLong));
  }
  return record_type(
      "manifest_entry",
      {required_field(0, "status", kInt), optional_field(1, "snapshot_id", kLong),
       optional_field(3, "sequence_number", kLong), optional_field(4, "file_sequence_number", kLong),
       required_field(2, "data_file", record_type("r2", file))});
}

void write_partition_value(avro::Encoder& out, const Value& value, const Type& type) {
  if (!out.write_presence(!value.is_null())) return;
  if (type.value_kind() == Value::Kind::kInteger && type.id != TypeId::kBoolean) {
    out.write_long(value.as_integer());
    return;
  }
  std::string bytes = encode_value(value.is_nan() ? Value::real(std::nan("")) : value, type);
  if (type.id == TypeId::kString || type.id == TypeId::kBinary) {
    out.write_bytes(bytes);
    return;
  }
  size_t size = bytes.size();
  if (type.id == TypeId::kUuid) size = 16;
  if (type.id == TypeId::kFixed) size = type.length;
  if (type.id == TypeId::kDecimal) {
    size = decimal_byte_width(type.precision);
    if (bytes.size() < size) bytes.insert(0, size - bytes.size(), value.as_decimal() < 0 ? '\xff' : '\0');
  }
  if (bytes.size() != size) {
    fail(ErrorKind::kInvalidInput, "The partition value {} does not fit in a {}", format_value(value, type),
         type.to_string());
  }
  out.write_fixed(bytes);
}

template <typename T>
void write_map(avro::Encoder& out, const DataFile& file, std::optional<T> ColumnMetrics::* figure) {
  const int64_t count = std::ranges::count_if(
      file.metrics, [&](const auto& column) { return (column.second.*figure).has_value(); });
  // Empty rather than NULL, as some readers fail on a NULL map.
  out.write_presence(true);
  if (count > 0) out.write_long(count);
  for (const auto& [field_id, metrics] : file.metrics) {
    if (!(metrics.*figure)) continue;
    out.write_long(field_id);
    if constexpr (std::is_same_v<T, int64_t>) {
      out.write_long(*(metrics.*figure));
    } else {
      out.write_bytes(*(metrics.*figure));
    }
  }
  out.write_long(0);
}

template <typename T>
void write_list(avro::Encoder& out, const std::vector<T>& values) {
  if (!out.write_presence(!values.empty())) return;
  out.write_long(static_cast<int64_t>(values.size()));
  for (const T value : values) out.write_long(value);
  out.write_long(0);
}

void write_entry(avro::Encoder& out, int version, const ManifestEntry& entry,
                 const std::vector<Type>& types) {
  const DataFile& file = entry.file;
  out.write_long(static_cast<int>(entry.status));
  out.write_optional(entry.snapshot_id);
  out.write_optional(entry.sequence_number);
  out.write_optional(entry.file_sequence_number);
  out.write_long(static_cast<int>(file.content));
  out.write_bytes(file.path);
  out.write_bytes(file.format);
  for (size_t i = 0; i < types.size(); ++i) write_partition_value(out, file.partition[i], types[i]);
  out.write_long(file.record_count);
  out.write_long(file.file_size);
  write_map(out, file, &ColumnMetrics::size);
  write_map(out, file, &ColumnMetrics::value_count);
  write_map(out, file, &ColumnMetrics::null_count);
  write_map(out, file, &ColumnMetrics::nan_count);
  write_map(out, file, &ColumnMetrics::lower_bound);
  write_map(out, file, &ColumnMetrics::upper_bound);
  out.write_optional(file.key_metadata);
  write_list(out, file.split_offsets);
  write_list(out, file.equality_ids);
  out.write_optional(std::optional<int64_t>(file.sort_order_id));
  out.write_optional(file.referenced_data_file);
  if (version < 3) return;
  out.write_optional(file.first_row_id);
  out.write_optional(file.content_offset);
  out.write_optional(file.content_size);
}

PartitionSummary summarize(std::span<const ManifestEntry> entries, size_t position, const Type& type) {
  PartitionSummary summary{.contains_null = false, .contains_nan = false};
  const Value* lowest = nullptr;
  const Value* highest = nullptr;
  for (const ManifestEntry& entry : entries) {
    const Value& value = entry.file.partition[position];
    if (value.is_null()) {
      summary.contains_null = true;
    } else if (value.is_nan()) {
      summary.contains_nan = true;
    } else {
      if (lowest == nullptr || value < *lowest) lowest = &value;
      if (highest == nullptr || value > *highest) highest = &value;
    }
  }
  if (lowest == nullptr) return summary;
  // Other engines order -0.0 before 0.0, so a zero bound is widened to take in both.
  const Value zero = Value::real(0.0);
  summary.lower_bound = encode_value(*lowest == zero ? Value::real(-0.0) : *lowest, type);
  summary.upper_bound = encode_value(*highest == zero ? zero : *highest, type);
  return summary;
}

std::set<int> uuid_fields_of(const TableMetadata& table) {
  std::set<int> ids;
  for (const Schema& schema : table.schemas) {
    for (const Field* field : schema.scalar_fields()) {
      if (field->type.id == TypeId::kUuid) ids.insert(field->id);
    }
  }
  return ids;
}

ManifestEntry with_portable_bounds(ManifestEntry entry, const std::set<int>& uuid_fields) {
  for (auto& [field_id, metrics] : entry.file.metrics) {
    if (uuid_fields.contains(field_id)) widen_for_signed_order(metrics.lower_bound, metrics.upper_bound);
  }
  return entry;
}

void count(const ManifestEntry& entry, ManifestFile& manifest) {
  const int64_t rows = std::max<int64_t>(entry.file.record_count, 0);
  if (entry.status == EntryStatus::kDeleted) {
    ++*manifest.deleted_files;
    *manifest.deleted_rows += rows;
    return;
  }
  const bool added = entry.status == EntryStatus::kAdded;
  ++*(added ? manifest.added_files : manifest.existing_files);
  *(added ? manifest.added_rows : manifest.existing_rows) += rows;
  if (entry.sequence_number && (manifest.min_sequence_number == kUnassignedSequence ||
                                *entry.sequence_number < manifest.min_sequence_number)) {
    manifest.min_sequence_number = *entry.sequence_number;
  }
}

void check_writable(const TableMetadata& table, const PartitionSpec& spec) {
  if (table.format_version < 2) fail(ErrorKind::kUnsupported, "Tables of format version 1 can only be read");
  for (const PartitionField& field : spec.fields) {
    if (field.transform.kind == TransformKind::kUnknown) {
      fail(ErrorKind::kUnsupported, "The partition transform {} is not supported",
           field.transform.unknown_name);
    }
    if (field.transform.kind != TransformKind::kVoid && table.find_field(field.source_id) == nullptr) {
      fail(ErrorKind::kUnsupported, "No schema has the source column of the partition field {}", field.name);
    }
  }
}

void check_belongs(const ManifestEntry& entry, const ManifestFile& manifest, const std::vector<Type>& types) {
  const DataFile& file = entry.file;
  const auto is_of = [](const Value& value, const Type& type) {
    return value.is_null() || value.kind() == type.value_kind();
  };
  if (file.spec_id != manifest.spec_id || !std::ranges::equal(file.partition, types, is_of) ||
      (file.content == FileContent::kData) != (manifest.content == ManifestContent::kData)) {
    fail(ErrorKind::kInvalidInput, "{} differs from its manifest in partitioning or content", file.path);
  }
  if (entry.status != EntryStatus::kAdded && !entry.sequence_number) {
    fail(ErrorKind::kInvalidInput, "{} is not new, but has no sequence number", file.path);
  }
}

}  // namespace

ManifestFile write_manifest(io::Storage& storage, const std::string& location, const TableMetadata& table,
                            int64_t snapshot_id, std::span<const ManifestEntry> entries) {
  if (entries.empty() || entries.size() > kMaxManifestRecords) {
    fail(ErrorKind::kInvalidInput, "A manifest holds 1 to {} entries, not {}", kMaxManifestRecords,
         entries.size());
  }
  const bool holds_data = entries.front().file.content == FileContent::kData;
  const PartitionSpec& spec = table.spec(entries.front().file.spec_id);
  check_writable(table, spec);
  const std::vector<Type> types = table.partition_types(spec);
  ManifestFile manifest{.path = location,
                        .spec_id = spec.spec_id,
                        .content = holds_data ? ManifestContent::kData : ManifestContent::kDeletes,
                        .added_snapshot_id = snapshot_id};
  manifest.added_files = manifest.existing_files = manifest.deleted_files = 0;
  manifest.added_rows = manifest.existing_rows = manifest.deleted_rows = 0;

  avro::Header header = {{"schema", to_json(table.schema())},
                         {"schema-id", std::to_string(table.current_schema_id)},
                         {"partition-spec", dump_json(json_of(spec)["fields"])},
                         {"partition-spec-id", std::to_string(spec.spec_id)},
                         {"format-version", std::to_string(table.format_version)},
                         {"content", holds_data ? "data" : "deletes"}};
  if (const std::string_view mapping = name_mapping_text(table); !mapping.empty())
    header.emplace(kRecordedMappingKey, mapping);
  avro::Writer writer(entry_schema(table.format_version, spec, types), std::move(header));
  const std::set<int> uuid_fields = uuid_fields_of(table);
  for (const ManifestEntry& entry : entries) {
    check_belongs(entry, manifest, types);
    if (uuid_fields.empty()) {
      write_entry(writer.next_record(), table.format_version, entry, types);
    } else {
      write_entry(writer.next_record(), table.format_version, with_portable_bounds(entry, uuid_fields),
                  types);
    }
    count(entry, manifest);
  }
  for (size_t i = 0; i < types.size(); ++i) manifest.partitions.push_back(summarize(entries, i, types[i]));
  const std::string bytes = std::move(writer).finish(kMaxManifestBytes);
  storage.write(location, bytes);
  manifest.length = static_cast<int64_t>(bytes.size());
  return manifest;
}

}  // namespace skipstone::iceberg
