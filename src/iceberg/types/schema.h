// Iceberg's types and schemas. A column is known by its field id; its name may change.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/value.h"

namespace skipstone::iceberg {

// Types nested deeper than this are refused.
constexpr int kMaxNesting = 64;

// Reserved field ids.
constexpr int kFilePathFieldId = 2147483646;             // _file
constexpr int kRowPositionFieldId = 2147483645;          // _pos
constexpr int kDeleteFilePathFieldId = 2147483546;       // file_path, in position delete files
constexpr int kDeletePositionFieldId = 2147483545;       // pos, in position delete files
constexpr int kRowIdFieldId = 2147483540;                // _row_id
constexpr int kLastUpdatedSequenceFieldId = 2147483539;  // _last_updated_sequence_number

enum class TypeId {
  kBoolean,
  kInt,
  kLong,
  kFloat,
  kDouble,
  kDecimal,
  kDate,
  kTime,
  kTimestamp,
  kTimestampTz,
  kTimestampNs,    // v3
  kTimestampTzNs,  // v3
  kString,
  kUuid,
  kFixed,
  kBinary,
  kStruct,
  kList,
  kMap,
};

struct Field;

struct Type {
  TypeId id = TypeId::kLong;
  int precision = 0;            // decimal
  int scale = 0;                // decimal
  int length = 0;               // fixed
  std::vector<Field> children;  // a struct's fields; a list's "element"; a map's "key" and "value"

  bool is_nested() const { return id >= TypeId::kStruct; }
  bool is_floating() const { return id == TypeId::kFloat || id == TypeId::kDouble; }
  Value::Kind value_kind() const;  // of a primitive type
  std::string to_string() const;   // "decimal(9, 2)", "list<string>"
  bool operator==(const Type& other) const;
};

struct Field {
  int id = 0;
  std::string name;
  Type type;
  bool required = false;
  std::string doc;
  Value initial_default;  // what rows written before the field existed hold; primitive types only
  Value write_default;

  bool operator==(const Field& other) const = default;
};

struct Schema {
  int schema_id = 0;
  std::vector<Field> fields;
  std::vector<int> identifier_field_ids;

  const Field* find(int field_id) const;                  // at any depth; null when absent
  const Field* find(std::string_view name) const;         // "a" or "a.b"; exact spelling first, then any case
  std::vector<const Field*> path_to(int field_id) const;  // from the top-level field down; empty when absent
  std::string name_of(int field_id) const;                // dotted
  // The primitive fields that lie in no list or map: those with one value a row, which can be skipped on.
  std::vector<const Field*> scalar_fields() const;
  int highest_field_id() const;

  bool operator==(const Schema& other) const = default;
};

}  // namespace skipstone::iceberg
