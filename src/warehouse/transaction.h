// The warehouse's side of a SQL transaction: the tables as it first saw them, what it read of them, and its
// changes to one of them. Thread-safe.
#pragma once

#include <duckdb/transaction/transaction.hpp>
#include <duckdb/transaction/transaction_manager.hpp>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "table/transaction.h"

namespace skipstone::sql {

class TableEntry;
struct RunningStatement;

class WarehouseTransaction : public duckdb::Transaction {
 public:
  WarehouseTransaction(duckdb::TransactionManager& manager, duckdb::ClientContext& context);
  static WarehouseTransaction& of(duckdb::ClientContext& context);

  // These take a name in any case, and give the catalog's spelling of it.
  std::optional<std::string> find_namespace(const std::string& name);
  table::TablePtr find_table(const table::TableName& name);

  std::vector<std::string> namespaces();
  std::vector<std::string> table_names(const std::string& space);
  // After a change that went straight to the catalog.
  void forget_catalog();

  void note_read(const table::TableName& name, const prune::Predicate& filter);
  table::Transaction& write(const table::TablePtr& table);
  table::Transaction& create(const table::TableName& name, const table::TableDefinition& definition,
                             bool or_replace);
  void commit(RunningStatement& statement);  // tells it what was committed

  // Plans refer to entries without owning them.
  TableEntry& keep(std::shared_ptr<TableEntry> entry);

 private:
  void refuse_second_table(const table::TableName& name) const;

  table::CatalogPtr catalog_;
  std::recursive_mutex mutex_;
  std::optional<std::vector<std::string>> namespaces_;
  std::set<std::string> found_namespaces_;
  std::map<table::TableName, table::TablePtr> tables_;
  std::map<table::TableName, std::vector<prune::Predicate>> reads_;
  std::optional<table::Transaction> changes_;
  std::vector<std::shared_ptr<TableEntry>> entries_;
};

duckdb::unique_ptr<duckdb::TransactionManager> make_transaction_manager(duckdb::AttachedDatabase& database);

}  // namespace skipstone::sql
