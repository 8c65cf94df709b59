// One version of an Iceberg table, as DuckDB's catalog shows it. Immutable. It lives at least as long as the
// transaction that looked it up.
#pragma once

#include <duckdb/catalog/catalog_entry/table_catalog_entry.hpp>
#include <memory>
#include <optional>

#include "iceberg/metadata/table_metadata.h"
#include "sql/context.h"

namespace skipstone::sql {

// What a name in a FROM clause stands for.
struct TableVersion {
  std::shared_ptr<const table::Table> table;
  // These two point into the table's metadata.
  const iceberg::Snapshot* snapshot = nullptr;  // null when the table has none
  const iceberg::Schema* schema = nullptr;      // the snapshot's own under AT (...), else the current one
};

TableVersion current_version(std::shared_ptr<const table::Table> table);
// AT (VERSION => id, or the name of a tag or branch) and AT (TIMESTAMP => time): `unit` is the first word.
TableVersion version_at(duckdb::ClientContext& context, std::shared_ptr<const table::Table> table,
                        std::string_view unit, const duckdb::Value& value);

struct ScanTarget;
ScanTarget scan_target_of(const TableVersion& version, std::string name);

class TableEntry : public duckdb::TableCatalogEntry {
 public:
  static std::shared_ptr<TableEntry> make(duckdb::SchemaCatalogEntry& schema, const std::string& name,
                                          TableVersion version);
  // For a table whose metadata cannot be read. The entry can be dropped, and any other use throws `cause`.
  static std::shared_ptr<TableEntry> unreadable(duckdb::SchemaCatalogEntry& schema, const std::string& name,
                                                std::exception_ptr cause);
  TableEntry(duckdb::SchemaCatalogEntry& schema, duckdb::CreateTableInfo& info, TableVersion version);

  TableName table_name() const;
  const TableVersion& version() const { return version_; }
  bool has_row_lineage() const { return version_.table->metadata().format_version >= 3; }

  const duckdb::ColumnList& GetColumns() const override;
  using TableCatalogEntry::GetScanFunction;
  duckdb::TableFunction GetScanFunction(duckdb::ClientContext& context,
                                        duckdb::unique_ptr<duckdb::FunctionData>& bind_data) override;
  duckdb::virtual_column_map_t GetVirtualColumns() const override;
  duckdb::vector<duckdb::column_t> GetRowIdColumns() const override;
  duckdb::unique_ptr<duckdb::BaseStatistics> GetStatistics(duckdb::ClientContext& context,
                                                           duckdb::column_t column) override;
  duckdb::TableStorageInfo GetStorageInfo(duckdb::ClientContext& context) override;
  // An updated row is written anew, so this adds the columns that the statement does not set.
  void BindUpdateConstraints(duckdb::Binder& binder, duckdb::LogicalGet& get,
                             duckdb::LogicalProjection& projection, duckdb::LogicalUpdate& update,
                             duckdb::ClientContext& context) override;

 private:
  duckdb::ColumnList columns_;
  TableVersion version_;
  std::exception_ptr failure_;
};

}  // namespace skipstone::sql
