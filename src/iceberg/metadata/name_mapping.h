// Field ids for files that were written without them: the table property schema.name-mapping.default.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "iceberg/types/schema.h"

namespace skipstone::iceberg {

constexpr std::string_view kNameMappingProperty = "schema.name-mapping.default";

struct MappedField {
  std::optional<int> field_id;
  std::vector<std::string> names;
  std::vector<MappedField> fields;  // a list's child is "element"; a map's are "key" and "value"
};

using NameMapping = std::vector<MappedField>;

NameMapping name_mapping_of(const Schema& schema);
NameMapping parse_name_mapping(std::string_view json);
std::string to_json(const NameMapping& mapping);

}  // namespace skipstone::iceberg
