// What writing a table's files needs to know about the table. Cheap to copy.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "iceberg/partition_spec.h"
#include "io/storage.h"

namespace skipstone::table {
class Table;
}

namespace skipstone::write {

using Properties = std::map<std::string, std::string>;

struct Target {
  std::shared_ptr<io::Storage> storage;
  std::string location;  // the table's; files go in its "data" folder unless write.data.path is set
  iceberg::Schema schema;
  iceberg::PartitionSpec spec;
  iceberg::SortOrder sort_order;
  Properties properties;
};

// With the table's current schema, partition spec and sort order.
Target target_of(const table::Table& table);

}  // namespace skipstone::write
