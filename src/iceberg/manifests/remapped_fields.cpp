#include "iceberg/manifests/remapped_fields.h"

#include <map>

#include "iceberg/metadata/name_mapping.h"

namespace skipstone::iceberg {
namespace {

constexpr int kNoField = -1;

// A field's id, by its parent's id and its name in a file.
using IdsByName = std::map<std::pair<int, std::string>, int>;

void index_names(const NameMapping& mapping, int parent, IdsByName& ids) {
  for (const MappedField& field : mapping) {
    const int id = field.field_id.value_or(kNoField);
    for (const std::string& name : field.names) ids.try_emplace({parent, name}, id);
    index_names(field.fields, id, ids);
  }
}

IdsByName index_names(std::string_view json) {
  IdsByName ids;
  if (!json.empty()) index_names(parse_name_mapping(json), kNoField, ids);
  return ids;
}

int find_id(const IdsByName& ids, const IdsByName::key_type& name) {
  const auto found = ids.find(name);
  return found == ids.end() ? kNoField : found->second;
}

void add_descendants(const std::vector<Field>& fields, bool parent_is_remapped, std::set<int>& remapped) {
  for (const Field& field : fields) {
    if (parent_is_remapped) remapped.insert(field.id);
    add_descendants(field.type.children, remapped.contains(field.id), remapped);
  }
}

}  // namespace

std::string_view name_mapping_text(const TableMetadata& table) {
  const auto found = table.properties.find(std::string(kNameMappingProperty));
  return found == table.properties.end() ? std::string_view() : found->second;
}

std::set<int> remapped_fields(std::string_view recorded, const TableMetadata& table) {
  const std::string_view current = name_mapping_text(table);
  if (current == recorded) return {};
  const IdsByName ids = index_names(current);
  std::set<int> remapped;
  for (const auto& [name, id] : index_names(recorded)) {
    if (const int now = find_id(ids, name); now != id) remapped.insert({id, now});
  }
  if (recorded.empty()) {
    std::set<int> named;
    for (const Schema& schema : table.schemas) {
      IdsByName own_names;
      index_names(name_mapping_of(schema), kNoField, own_names);
      for (const auto& [name, id] : own_names) (find_id(ids, name) == id ? named : remapped).insert(id);
    }
    for (const int id : named) remapped.erase(id);
  }
  for (const Schema& schema : table.schemas) add_descendants(schema.fields, false, remapped);
  remapped.erase(kNoField);
  return remapped;
}

}  // namespace skipstone::iceberg
