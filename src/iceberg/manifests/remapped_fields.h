// Which of a manifest's metrics a change of the table's name mapping has made untrue.
//
// A file without field ids gets them from the mapping, but its metrics were recorded by id, once. If a name
// is later taken out of the mapping or given to another field, the field reads as other values than its
// metrics describe. A manifest does not say which of its files lack ids, so such a field's metrics are
// ignored for all.
#pragma once

#include <set>
#include <string_view>

#include "iceberg/metadata/table_metadata.h"

namespace skipstone::iceberg {

// In the header of a manifest that we write: the table's name mapping at that time, if it had one.
constexpr std::string_view kRecordedMappingKey = "skipstone.name-mapping";

// As JSON. Empty if the table has none.
std::string_view name_mapping_text(const TableMetadata& table);

// The ids of such fields, nested ones included. Where the mapping was not recorded, and `recorded` is empty,
// they are those that the table's mapping gives none of the names that they have had.
std::set<int> remapped_fields(std::string_view recorded, const TableMetadata& table);

}  // namespace skipstone::iceberg
