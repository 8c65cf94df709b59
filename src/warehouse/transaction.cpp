#include "sql/catalog/transaction.h"

#include "base/text.h"
#include "sql/catalog/environment.h"
#include "sql/catalog/table_entry.h"
#include "sql/convert/errors.h"

namespace skipstone::sql {
namespace {

class TransactionManager : public duckdb::TransactionManager {
 public:
  using duckdb::TransactionManager::TransactionManager;

  duckdb::Transaction& StartTransaction(duckdb::ClientContext& context) override {
    auto transaction = std::make_unique<WarehouseTransaction>(*this, context);
    const std::scoped_lock lock(mutex_);
    return *(open_[transaction.get()] = std::move(transaction));
  }

  duckdb::ErrorData CommitTransaction(duckdb::ClientContext& context,
                                      duckdb::Transaction& transaction) override {
    try {
      take(transaction)->commit(RunningStatement::of(context));
      return {};
    } catch (const Error& error) {
      return to_commit_failure(error);
    }
  }

  void RollbackTransaction(duckdb::Transaction& transaction) override { take(transaction); }
  void Checkpoint(duckdb::ClientContext& /*context*/, bool /*force*/) override {}  // commits are on disk

 private:
  std::unique_ptr<WarehouseTransaction> take(duckdb::Transaction& transaction) {
    const std::scoped_lock lock(mutex_);
    return std::move(open_.extract(&transaction).mapped());
  }

  std::mutex mutex_;
  std::map<const duckdb::Transaction*, std::unique_ptr<WarehouseTransaction>> open_;
};

bool same_table(const TableName& left, const TableName& right) {
  return left.space == right.space && equals_ignoring_case(left.table, right.table);
}

}  // namespace

WarehouseTransaction::WarehouseTransaction(duckdb::TransactionManager& manager,
                                           duckdb::ClientContext& context)
    : Transaction(manager, context), catalog_(catalog_of(context)) {}

WarehouseTransaction& WarehouseTransaction::of(duckdb::ClientContext& context) {
  auto& warehouse = duckdb::Catalog::GetCatalog(context, duckdb::Identifier(kDatabaseName));
  auto* transaction = dynamic_cast<WarehouseTransaction*>(&Get(context, warehouse));
  if (transaction == nullptr) fail(ErrorKind::kNotFound, "The warehouse has been detached");
  return *transaction;
}

std::vector<std::string> WarehouseTransaction::namespaces() {
  const std::scoped_lock lock(mutex_);
  if (!namespaces_) namespaces_ = catalog_->list_namespaces();
  return *namespaces_;
}

std::optional<std::string> WarehouseTransaction::find_namespace(const std::string& name) {
  if (name == catalog::kDefaultNamespace) return name;
  {
    // Listing a REST catalog's takes a request for each.
    const std::scoped_lock lock(mutex_);
    if (found_namespaces_.contains(name) || (!namespaces_ && catalog_->namespace_exists(name)))
      return *found_namespaces_.insert(name).first;
  }
  std::optional<std::string> found;
  for (const std::string& space : namespaces()) {
    if (space == name || (!found && equals_ignoring_case(space, name))) found = space;
  }
  return found;
}

table::TablePtr WarehouseTransaction::find_table(const TableName& name) {
  const std::scoped_lock lock(mutex_);
  table::TablePtr table;
  if (const auto known = tables_.find(name); known != tables_.end()) {
    table = known->second;
  } else if (const auto loaded = table::find_table(catalog_, name)) {
    table = tables_.try_emplace(loaded->name(), loaded).first->second;
    tables_.try_emplace(name, table);
  }
  if (!changes_) return table;
  const TableName& changed = changes_->table()->name();
  return (table ? table->name() == changed : same_table(name, changed)) ? changes_->table() : table;
}

std::vector<std::string> WarehouseTransaction::table_names(const std::string& space) {
  const std::scoped_lock lock(mutex_);
  std::vector<std::string> names = catalog_->list_tables(space);
  if (changes_) {
    const TableName& changed = changes_->table()->name();
    if (changed.space == space && std::ranges::count(names, changed.table) == 0)
      names.push_back(changed.table);
  }
  return names;
}

void WarehouseTransaction::forget_catalog() {
  const std::scoped_lock lock(mutex_);
  namespaces_.reset();
  found_namespaces_.clear();
  tables_.clear();
}

void WarehouseTransaction::note_read(const TableName& name, const prune::Predicate& filter) {
  const std::scoped_lock lock(mutex_);
  auto& filters = reads_[name];
  if (filters.empty() || filters.back() != filter) filters.push_back(filter);
}

void WarehouseTransaction::refuse_second_table(const TableName& name) const {
  if (!changes_ || changes_->table()->name() == name) return;
  fail(ErrorKind::kUnsupported,
       "Cannot change table {}: a transaction can change only one table, and this one has changed {}",
       display_name(name), display_name(changes_->table()->name()));
}

table::Transaction& WarehouseTransaction::write(const table::TablePtr& table) {
  const std::scoped_lock lock(mutex_);
  refuse_second_table(table->name());
  if (!changes_) changes_.emplace(table);
  return *changes_;
}

table::Transaction& WarehouseTransaction::create(const TableName& name,
                                                 const table::TableDefinition& definition, bool or_replace) {
  const std::scoped_lock lock(mutex_);
  refuse_second_table(name);
  if (changes_) {
    fail(ErrorKind::kUnsupported, "Cannot replace table {} in a transaction that has already changed it",
         display_name(name));
  }
  table::Transaction created = table::Transaction::create(catalog_, name, definition, or_replace);
  // A replacement begins on the latest version, but its rows may come from the one that was loaded earlier.
  if (const auto seen = tables_.find(name); seen != tables_.end() && reads_.contains(name)) {
    const auto latest = table::find_table(catalog_, name);
    if (!latest || latest->metadata_location() != seen->second->metadata_location())
      fail(ErrorKind::kConflict, "Another writer has changed table {} since it was read", display_name(name));
  }
  return changes_.emplace(std::move(created));
}

void WarehouseTransaction::commit(RunningStatement& statement) {
  const std::scoped_lock lock(mutex_);
  if (!changes_ || !changes_->has_changes()) return;
  const table::TablePtr staged = changes_->table();
  for (prune::Predicate& filter : reads_[staged->name()]) changes_->depends_on(std::move(filter));
  const auto before = tables_.find(staged->name());
  const int64_t old_sequence = before == tables_.end() ? 0 : before->second->metadata().last_sequence_number;
  statement.committed = changes_->commit();
  statement.changed_rows = staged->metadata().last_sequence_number > old_sequence;
}

TableEntry& WarehouseTransaction::keep(std::shared_ptr<TableEntry> entry) {
  const std::scoped_lock lock(mutex_);
  if (entries_.empty() || entries_.back() != entry) entries_.push_back(std::move(entry));
  return *entries_.back();
}

duckdb::unique_ptr<duckdb::TransactionManager> make_transaction_manager(duckdb::AttachedDatabase& database) {
  return duckdb::make_uniq<TransactionManager>(database);
}

}  // namespace skipstone::sql
