// Changes to a table's schema, partitioning and sort order. None rewrites data: a column is its field id.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "iceberg/metadata/table_metadata.h"

namespace skipstone::table {

// A column's name, then those of the fields within it, in any case. The child of a list is "element", and
// those of a map are "key" and "value"; "element" and "value" may be left out before a struct's field.
using ColumnPath = std::vector<std::string>;

// The field's ids are ignored. Defaults need format version 3, and a required field needs an initial default.
struct AddColumn {
  ColumnPath parent;  // a struct; empty for the top level
  iceberg::Field field;
};
struct DropColumn {
  ColumnPath column;
};
struct RenameColumn {
  ColumnPath column;
  std::string name;
};
// int to long, float to double, or a decimal to more digits; also within a nested type of the same shape.
struct WidenColumn {
  ColumnPath column;
  iceberg::Type type;
};
// Before making a column required, the caller checks that it holds no NULL.
struct SetRequired {
  ColumnPath column;
  bool required = false;
};
struct SetDefault {
  ColumnPath column;
  Value value;  // for rows written from now on; NULL drops the default
};
struct SetComment {
  ColumnPath column;
  std::string text;
};

using SchemaChange =
    std::variant<AddColumn, DropColumn, RenameColumn, WidenColumn, SetRequired, SetDefault, SetComment>;

struct PartitionTerm {
  std::string column;  // "a" or "a.b"
  iceberg::Transform transform;
  std::string name;  // empty for Iceberg's usual one, such as "ts_day"
};

struct SortTerm {
  std::string column;
  iceberg::Transform transform;
  bool descending = false;
  bool nulls_first = false;
};

struct TableDefinition {
  std::vector<iceberg::Field> columns;  // their ids are ignored: read the assigned ones from the table
  std::vector<PartitionTerm> partitioning;
  std::vector<SortTerm> sort_order;
  iceberg::Properties properties;  // "format-version" may be among them
  std::string location;            // empty for the catalog's choice
};

// Fails with kNotFound, naming the column.
const iceberg::Field& find_column(const iceberg::Schema& schema, const ColumnPath& column);

// What a Transaction does to metadata. A refused change throws, and leaves the metadata unfit for use.
void change_schema(iceberg::TableMetadata& table, const SchemaChange& change);
void set_partitioning(iceberg::TableMetadata& table, const std::vector<PartitionTerm>& terms);
void set_sort_order(iceberg::TableMetadata& table, const std::vector<SortTerm>& terms);
// Gives the table, new or not, a schema of fresh field ids, and the definition's partitioning and order.
void define_columns(iceberg::TableMetadata& table, const TableDefinition& definition);

}  // namespace skipstone::table
