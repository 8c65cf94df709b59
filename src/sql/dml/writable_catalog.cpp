#include "sql/dml/writable_catalog.h"

#include <duckdb/main/attached_database.hpp>

#include "sql/catalog/warehouse_catalog.h"
#include "sql/client.h"
#include "sql/convert/errors.h"
#include "sql/dml/insert.h"
#include "sql/dml/plan.h"

namespace skipstone::sql {
namespace {

using duckdb::ClientContext;
using duckdb::PhysicalOperator;
using duckdb::PhysicalPlanGenerator;

class WritableCatalog final : public WarehouseCatalog {
 public:
  using WarehouseCatalog::WarehouseCatalog;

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
};

duckdb::unique_ptr<duckdb::Catalog> attach(duckdb::optional_ptr<duckdb::StorageExtensionInfo> opened,
                                           ClientContext& /*context*/, duckdb::AttachedDatabase& database,
                                           const std::string& /*name*/, duckdb::AttachInfo& /*info*/,
                                           duckdb::AttachOptions& options) {
  if (!options.is_main_database) throw duckdb::NotImplementedException("Cannot attach a second warehouse");
  return duckdb::make_uniq<WritableCatalog>(
      database, static_cast<WarehouseInfo&>(*opened).warehouse->options().warehouse);
}

}  // namespace

void use_warehouse(duckdb::DBConfig& config, std::shared_ptr<warehouse::Warehouse> warehouse) {
  auto extension = duckdb::make_shared_ptr<duckdb::StorageExtension>();
  extension->attach = attach;
  extension->create_transaction_manager = [](duckdb::optional_ptr<duckdb::StorageExtensionInfo>,
                                             duckdb::AttachedDatabase& database,
                                             duckdb::Catalog&) { return make_transaction_manager(database); };
  extension->storage_info = duckdb::make_shared_ptr<WarehouseInfo>(std::move(warehouse));
  duckdb::StorageExtension::Register(config, kStorageType, std::move(extension));
  config.options.database_type = kStorageType;
}

}  // namespace skipstone::sql
