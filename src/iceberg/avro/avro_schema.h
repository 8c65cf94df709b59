// Pieces of the Avro schemas that manifests are written with, as JSON text. Internal to this layer.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <string>
#include <string_view>
#include <vector>

namespace skipstone::iceberg::avro {

constexpr std::string_view kBoolean = R"("boolean")";
constexpr std::string_view kInt = R"("int")";
constexpr std::string_view kLong = R"("long")";
constexpr std::string_view kString = R"("string")";
constexpr std::string_view kBytes = R"("bytes")";

// Names must be valid in Avro, and so need no escaping.
inline std::string required_field(int id, std::string_view name, std::string_view type) {
  return fmt::format(R"({{"name":"{}","type":{},"field-id":{}}})", name, type, id);
}

inline std::string optional_field(int id, std::string_view name, std::string_view type) {
  return fmt::format(R"({{"name":"{}","type":["null",{}],"default":null,"field-id":{}}})", name, type, id);
}

inline std::string record_type(std::string_view name, const std::vector<std::string>& fields) {
  return fmt::format(R"({{"type":"record","name":"{}","fields":[{}]}})", name, fmt::join(fields, ","));
}

inline std::string list_type(int element_id, std::string_view element) {
  return fmt::format(R"({{"type":"array","items":{},"element-id":{}}})", element, element_id);
}

// From int to `value`, whose field id follows the key's.
inline std::string map_type(int key_id, std::string_view value) {
  return fmt::format(
      R"({{"type":"array","logicalType":"map","items":{}}})",
      record_type(fmt::format("k{}_v{}", key_id, key_id + 1),
                  {required_field(key_id, "key", kInt), required_field(key_id + 1, "value", value)}));
}

}  // namespace skipstone::iceberg::avro
