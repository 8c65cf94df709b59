#include "sql/catalog/warehouse_catalog.h"

#include <duckdb/main/attached_database.hpp>
#include <duckdb/parser/parsed_data/create_schema_info.hpp>
#include <duckdb/parser/parsed_data/drop_info.hpp>
#include <duckdb/storage/database_size.hpp>

#include "sql/catalog/namespace_entry.h"
#include "sql/catalog/transaction.h"
#include "sql/convert/errors.h"
#include "sql/dml/insert.h"
#include "sql/dml/plan.h"

namespace skipstone::sql {
namespace {

using duckdb::ClientContext;
using duckdb::PhysicalOperator;
using duckdb::PhysicalPlanGenerator;

// It states no version, so DuckDB binds a prepared statement again each time, and sees new commits.
class WarehouseCatalog : public duckdb::Catalog {
 public:
  WarehouseCatalog(duckdb::AttachedDatabase& database, std::string folder)
      : Catalog(database), folder_(std::move(folder)) {}

  void Initialize(bool /*load_builtin*/) override {}
  std::string GetCatalogType() override { return kStorageType; }
  bool InMemory() override { return false; }
  std::string GetDBPath() override { return folder_; }
  duckdb::DatabaseSize GetDatabaseSize(ClientContext& /*context*/) override { return {}; }
  bool SupportsTimeTravel() const override { return true; }
  duckdb::ErrorData SupportsCreateTable(duckdb::BoundCreateTableInfo& /*info*/) override { return {}; }

  duckdb::optional_ptr<duckdb::SchemaCatalogEntry> LookupSchema(
      duckdb::CatalogTransaction transaction, const duckdb::EntryLookupInfo& lookup,
      duckdb::OnEntryNotFound if_not_found) override {
    return guarded([&]() -> duckdb::SchemaCatalogEntry* {
      const std::string& name = lookup.GetEntryName();
      // Every function of every query is looked up here first.
      if (name == catalog::kDefaultNamespace) return &entry_of(name);
      if (const auto space = WarehouseTransaction::of(transaction.GetContext()).find_namespace(name))
        return &entry_of(*space);
      if (if_not_found == duckdb::OnEntryNotFound::RETURN_NULL) return nullptr;
      fail(ErrorKind::kNotFound, "Schema {} does not exist", name);
    });
  }

  void ScanSchemas(ClientContext& context, std::function<void(duckdb::SchemaCatalogEntry&)> visit) override {
    for (const auto& space : guarded([&] { return WarehouseTransaction::of(context).namespaces(); }))
      visit(entry_of(space));
  }

  duckdb::optional_ptr<duckdb::CatalogEntry> CreateSchema(duckdb::CatalogTransaction transaction,
                                                          duckdb::CreateSchemaInfo& info) override {
    return guarded([&] {
      ClientContext& context = transaction.GetContext();
      if (const auto space =
              WarehouseTransaction::of(context).find_namespace(info.SchemaName().GetIdentifierName())) {
        if (info.on_conflict == duckdb::OnCreateConflict::IGNORE_ON_CONFLICT) return &entry_of(*space);
        fail(ErrorKind::kInvalidInput, "Schema {} already exists", *space);
      }
      change_catalog(context, "CREATE SCHEMA")->create_namespace(info.SchemaName().GetIdentifierName());
      return &entry_of(info.SchemaName().GetIdentifierName());
    });
  }

  PhysicalOperator& PlanCreateTableAs(ClientContext& context, PhysicalPlanGenerator& planner,
                                      duckdb::LogicalCreateTable& op, PhysicalOperator& rows) override {
    return guarded([&]() -> auto& { return plan_create_table_as(context, planner, op, rows); });
  }
  PhysicalOperator& PlanInsert(ClientContext& context, PhysicalPlanGenerator& planner,
                               duckdb::LogicalInsert& op,
                               duckdb::optional_ptr<PhysicalOperator> rows) override {
    return guarded([&]() -> auto& { return plan_insert(context, planner, op, *rows); });
  }
  PhysicalOperator& PlanDelete(ClientContext& context, PhysicalPlanGenerator& planner,
                               duckdb::LogicalDelete& op) override {
    return guarded([&]() -> auto& { return plan_delete(context, planner, op); });
  }
  PhysicalOperator& PlanUpdate(ClientContext& context, PhysicalPlanGenerator& planner,
                               duckdb::LogicalUpdate& op) override {
    return guarded([&]() -> auto& { return plan_update(context, planner, op); });
  }
  PhysicalOperator& PlanMergeInto(ClientContext& context, PhysicalPlanGenerator& planner,
                                  duckdb::LogicalMergeInto& op, PhysicalOperator& rows) override {
    return guarded([&]() -> auto& { return plan_merge_into(context, planner, op, rows); });
  }
  // DuckDB reaches these two only through the overloads above, which are replaced.
  PhysicalOperator& PlanDelete(ClientContext& /*context*/, PhysicalPlanGenerator& /*planner*/,
                               duckdb::LogicalDelete& /*op*/, PhysicalOperator& /*rows*/) override {
    throw duckdb::NotImplementedException("DELETE over rows that are already planned");
  }
  PhysicalOperator& PlanUpdate(ClientContext& /*context*/, PhysicalPlanGenerator& /*planner*/,
                               duckdb::LogicalUpdate& /*op*/, PhysicalOperator& /*rows*/) override {
    throw duckdb::NotImplementedException("UPDATE over rows that are already planned");
  }

  duckdb::unique_ptr<duckdb::LogicalOperator> BindCreateIndex(
      duckdb::Binder& /*binder*/, duckdb::CreateStatement& /*statement*/,
      duckdb::TableCatalogEntry& /*table*/, duckdb::unique_ptr<duckdb::LogicalOperator> /*plan*/) override {
    throw duckdb::NotImplementedException(
        "Iceberg tables have no indexes. OPTIMIZE ... SORT BY makes filters on a column fast");
  }
  duckdb::unique_ptr<duckdb::LogicalOperator> BindAlterAddIndex(
      duckdb::Binder& /*binder*/, duckdb::TableCatalogEntry& /*table*/,
      duckdb::unique_ptr<duckdb::LogicalOperator> /*plan*/,
      duckdb::unique_ptr<duckdb::CreateIndexInfo> /*index*/,
      duckdb::unique_ptr<duckdb::AlterTableInfo> /*change*/) override {
    throw duckdb::NotImplementedException("Iceberg tables cannot enforce PRIMARY KEY constraints");
  }

 private:
  void DropSchema(ClientContext& context, duckdb::DropInfo& info) override {
    guarded([&] {
      const std::string& name = info.GetQualifiedName().Name().GetIdentifierName();
      const auto space = WarehouseTransaction::of(context).find_namespace(name);
      if (!space && info.if_not_found == duckdb::OnEntryNotFound::RETURN_NULL) return;
      if (!space) fail(ErrorKind::kNotFound, "Schema {} does not exist", name);
      if (*space == catalog::kDefaultNamespace)
        fail(ErrorKind::kInvalidInput, "Cannot drop schema {}", *space);
      const auto& tables = change_catalog(context, "DROP SCHEMA");
      if (info.cascade) {
        for (const std::string& each : tables->list_tables(*space)) table::drop_table(tables, {*space, each});
      }
      tables->drop_namespace(*space);
    });
  }

  // Entries are never removed: a plan may still refer to that of a dropped namespace.
  duckdb::SchemaCatalogEntry& entry_of(const std::string& space) {
    const std::scoped_lock lock(mutex_);
    auto& entry = namespaces_[space];
    if (!entry) entry = make_namespace_entry(*this, space);
    return *entry;
  }

  std::string folder_;
  std::mutex mutex_;
  std::map<std::string, std::unique_ptr<duckdb::SchemaCatalogEntry>> namespaces_;
};

duckdb::unique_ptr<duckdb::Catalog> attach(duckdb::optional_ptr<duckdb::StorageExtensionInfo> environment,
                                           ClientContext& /*context*/, duckdb::AttachedDatabase& database,
                                           const std::string& /*name*/, duckdb::AttachInfo& /*info*/,
                                           duckdb::AttachOptions& options) {
  if (!options.is_main_database) throw duckdb::NotImplementedException("Cannot attach a second warehouse");
  return duckdb::make_uniq<WarehouseCatalog>(database,
                                             static_cast<Environment&>(*environment).options().warehouse);
}

}  // namespace

void use_warehouse(duckdb::DBConfig& config, duckdb::shared_ptr<Environment> environment) {
  auto extension = duckdb::make_shared_ptr<duckdb::StorageExtension>();
  extension->attach = attach;
  extension->create_transaction_manager = [](duckdb::optional_ptr<duckdb::StorageExtensionInfo>,
                                             duckdb::AttachedDatabase& database,
                                             duckdb::Catalog&) { return make_transaction_manager(database); };
  extension->storage_info = std::move(environment);
  duckdb::StorageExtension::Register(config, kStorageType, std::move(extension));
  config.options.database_type = kStorageType;
}

}  // namespace skipstone::sql
