// What all connections of one embedded database share: its options, its catalog and its resources.
// Thread-safe.
#pragma once

#include <duckdb/storage/storage_extension.hpp>
#include <memory>
#include <mutex>

#include "sql/context.h"
#include "sql/functions/statements/statements.h"

namespace skipstone::rewrite {
struct Cluster;
}

namespace skipstone::sql {

constexpr const char* kStorageType = "skipstone";

class Environment : public duckdb::StorageExtensionInfo {
 public:
  Environment(Options options, std::shared_ptr<io::Storage> storage);
  static Environment& of(duckdb::ClientContext& context);

  const Options& options() const { return options_; }
  const std::shared_ptr<catalog::Catalog>& catalog() const { return catalog_; }
  Progress& progress() const { return *progress_; }
  Resources resources(duckdb::ClientContext& context);

 private:
  Options options_;
  std::shared_ptr<catalog::Catalog> catalog_;
  std::shared_ptr<Progress> progress_ = std::make_shared<Progress>();
  std::mutex mutex_;
  std::shared_ptr<MemoryBudget> memory_;
};

// What the catalog needs to know of the statement that a connection is running.
struct RunningStatement : duckdb::ClientContextState {
  static RunningStatement& of(duckdb::ClientContext& context);

  StatementExtras extras;
  bool is_drop = false;
  const rewrite::Cluster* cluster = nullptr;      // for OPTIMIZE
  std::shared_ptr<const table::Table> committed;  // if the statement committed a change
  bool changed_rows = false;
};

}  // namespace skipstone::sql
