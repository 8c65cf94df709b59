#include "sql/catalog/environment.h"

#include <duckdb/parallel/task_scheduler.hpp>
#include <duckdb/storage/buffer_manager.hpp>

#include "base/error.h"
#include "catalog/open/configuration.h"

namespace skipstone::sql {
namespace {

// What we hold counts against DuckDB's limit, and makes it spill.
class SharedBudget : public MemoryBudget {
 public:
  SharedBudget(duckdb::BufferManager& buffers, int64_t limit) : MemoryBudget(limit), buffers_(buffers) {}

  bool try_acquire(int64_t bytes) override {
    if (!MemoryBudget::try_acquire(bytes)) return false;
    try {
      buffers_.ReserveMemory(bytes);
      return true;
    } catch (const duckdb::OutOfMemoryException&) {
      MemoryBudget::release(bytes);
      return false;
    }
  }

  void release(int64_t bytes) override {
    buffers_.FreeReservedMemory(bytes);
    MemoryBudget::release(bytes);
  }

 private:
  duckdb::BufferManager& buffers_;
};

Options with_defaults(Options options) {
  if (options.threads < 0 || options.memory_limit < 0)
    fail(ErrorKind::kInvalidInput, "The number of threads and the memory limit cannot be negative");
  if (options.temp_dir.empty()) options.temp_dir = std::filesystem::temp_directory_path();
  if (std::error_code ignored; !std::filesystem::is_directory(options.temp_dir, ignored))
    fail(ErrorKind::kNotFound, "The temporary folder {} does not exist", options.temp_dir);
  return options;
}

}  // namespace

Environment::Environment(Options options, std::shared_ptr<io::Storage> storage)
    : options_(with_defaults(std::move(options))) {
  catalog::OpenedCatalog opened = catalog::open_catalog(options_, std::move(storage));
  catalog_ = std::move(opened.catalog);
  options_.warehouse = std::move(opened.local_folder);
}

Environment& Environment::of(duckdb::ClientContext& context) {
  const auto extension = duckdb::StorageExtension::Find(duckdb::DBConfig::GetConfig(context), kStorageType);
  return static_cast<Environment&>(*extension->storage_info);
}

Resources Environment::resources(duckdb::ClientContext& context) {
  auto& buffers = duckdb::BufferManager::GetBufferManager(*context.db);
  // DuckDB cannot take back what we hold, so half is left to the joins and sorts that feed us.
  const auto limit = static_cast<int64_t>(buffers.GetMaxMemory() / 2);
  const std::scoped_lock lock(mutex_);
  if (!memory_ || memory_->limit() != limit) memory_ = std::make_shared<SharedBudget>(buffers, limit);
  return {.threads = static_cast<int>(duckdb::TaskScheduler::GetScheduler(context).NumberOfThreads()),
          .memory = memory_,
          .temp_dir = options_.temp_dir,
          .progress = progress_};
}

RunningStatement& RunningStatement::of(duckdb::ClientContext& context) {
  return *context.registered_state->GetOrCreate<RunningStatement>("skipstone_statement");
}

}  // namespace skipstone::sql
