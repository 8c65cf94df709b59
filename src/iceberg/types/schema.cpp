#include "iceberg/types/schema.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace skipstone::iceberg {
namespace {

const Field* find_by_id(const std::vector<Field>& fields, int field_id) {
  for (const Field& field : fields) {
    if (field.id == field_id) return &field;
    if (const Field* found = find_by_id(field.type.children, field_id)) return found;
  }
  return nullptr;
}

// A name may itself hold dots, so a whole match goes before any nested one.
const Field* find_by_name(const std::vector<Field>& fields, std::string_view name, bool any_case) {
  const auto same = [&](std::string_view left, std::string_view right) {
    return any_case ? equals_ignoring_case(left, right) : left == right;
  };
  for (const Field& field : fields) {
    if (same(field.name, name)) return &field;
  }
  for (const Field& field : fields) {
    const size_t size = field.name.size();
    if (name.size() <= size || name[size] != '.' || !same(field.name, name.substr(0, size))) continue;
    if (const Field* found = find_by_name(field.type.children, name.substr(size + 1), any_case)) return found;
  }
  return nullptr;
}

bool extend_path(const std::vector<Field>& fields, int field_id, std::vector<const Field*>& path) {
  for (const Field& field : fields) {
    path.push_back(&field);
    if (field.id == field_id || extend_path(field.type.children, field_id, path)) return true;
    path.pop_back();
  }
  return false;
}

void collect_scalars(const std::vector<Field>& fields, std::vector<const Field*>& scalars) {
  for (const Field& field : fields) {
    if (field.type.id == TypeId::kStruct) collect_scalars(field.type.children, scalars);
    if (!field.type.is_nested()) scalars.push_back(&field);
  }
}

int highest_id(const std::vector<Field>& fields) {
  int highest = 0;
  for (const Field& field : fields) highest = std::max({highest, field.id, highest_id(field.type.children)});
  return highest;
}

}  // namespace

Value::Kind Type::value_kind() const {
  switch (id) {
    case TypeId::kFloat:
    case TypeId::kDouble:
      return Value::Kind::kReal;
    case TypeId::kDecimal:
      return Value::Kind::kDecimal;
    case TypeId::kString:
    case TypeId::kUuid:
    case TypeId::kFixed:
    case TypeId::kBinary:
      return Value::Kind::kBytes;
    default:
      return is_nested() ? Value::Kind::kNull : Value::Kind::kInteger;
  }
}

std::string Type::to_string() const {
  switch (id) {
    case TypeId::kBoolean:
      return "boolean";
    case TypeId::kInt:
      return "int";
    case TypeId::kLong:
      return "long";
    case TypeId::kFloat:
      return "float";
    case TypeId::kDouble:
      return "double";
    case TypeId::kDecimal:
      return fmt::format("decimal({}, {})", precision, scale);
    case TypeId::kDate:
      return "date";
    case TypeId::kTime:
      return "time";
    case TypeId::kTimestamp:
      return "timestamp";
    case TypeId::kTimestampTz:
      return "timestamptz";
    case TypeId::kTimestampNs:
      return "timestamp_ns";
    case TypeId::kTimestampTzNs:
      return "timestamptz_ns";
    case TypeId::kString:
      return "string";
    case TypeId::kUuid:
      return "uuid";
    case TypeId::kFixed:
      return fmt::format("fixed[{}]", length);
    case TypeId::kBinary:
      return "binary";
    case TypeId::kList:
      return fmt::format("list<{}>", children.at(0).type.to_string());
    case TypeId::kMap:
      return fmt::format("map<{}, {}>", children.at(0).type.to_string(), children.at(1).type.to_string());
    case TypeId::kStruct:
      break;
  }
  std::vector<std::string> members;
  members.reserve(children.size());
  for (const Field& child : children) members.push_back(child.name + ": " + child.type.to_string());
  return fmt::format("struct<{}>", fmt::join(members, ", "));
}

bool Type::operator==(const Type& other) const = default;

const Field* Schema::find(int field_id) const { return find_by_id(fields, field_id); }

const Field* Schema::find(std::string_view name) const {
  const Field* exact = find_by_name(fields, name, false);
  return exact != nullptr ? exact : find_by_name(fields, name, true);
}

std::vector<const Field*> Schema::path_to(int field_id) const {
  std::vector<const Field*> path;
  extend_path(fields, field_id, path);
  return path;
}

std::string Schema::name_of(int field_id) const {
  std::vector<std::string_view> names;
  for (const Field* field : path_to(field_id)) names.push_back(field->name);
  return fmt::to_string(fmt::join(names, "."));
}

std::vector<const Field*> Schema::scalar_fields() const {
  std::vector<const Field*> scalars;
  collect_scalars(fields, scalars);
  return scalars;
}

int Schema::highest_field_id() const { return highest_id(fields); }

}  // namespace skipstone::iceberg
