// Numbers the I/O operations of a warehouse, the catalog's writes among them, and fails a chosen one.
#pragma once

#include <sqlite3.h>

#include <atomic>
#include <filesystem>
#include <map>
#include <mutex>
#include <set>

#include "base/error.h"
#include "io/location.h"
#include "io/storage.h"

namespace skipstone::testing {

class Faults {
 public:
  // Operation `number` fails, counting from 1; if `lasting`, so does each one after it.
  void arm(int number, bool lasting) {
    lasting_ = lasting;
    count_ = 0;
    failing_ = number;
  }
  // Returns whether that operation was reached.
  bool disarm() { return count_ >= failing_.exchange(0); }

  bool strikes() {
    const int number = ++count_;
    return failing_ > 0 && (number == failing_ || (lasting_ && number > failing_));
  }

 private:
  std::atomic<int> count_ = 0;
  std::atomic<int> failing_ = 0;
  std::atomic<bool> lasting_ = false;
};

// Local storage that also knows which files and folders a power cut would take.
class FaultyStorage : public io::Storage {
 public:
  explicit FaultyStorage(Faults& faults) : faults_(faults) {}

  void lose_unsynced_writes() {
    const std::scoped_lock lock(mutex_);
    for (const std::string& path : std::exchange(unsynced_, {})) std::filesystem::remove_all(path);
  }

  std::shared_ptr<arrow::io::RandomAccessFile> open(const std::string& location) override {
    operate(location);
    return local_->open(location);
  }
  std::shared_ptr<arrow::io::OutputStream> create(const std::string& location) override {
    operate(location);
    const std::scoped_lock lock(mutex_);
    for (std::string path = location; !local_->exists(path); path.resize(io::parent_of(path).size()))
      unsynced_.insert(path);
    return std::make_shared<Output>(local_->create(location), faults_);
  }
  void sync(const std::vector<std::string>& locations, const std::string& durable_root) override {
    operate(durable_root);
    const std::scoped_lock lock(mutex_);
    for (std::string path : locations) {
      if (!local_->exists(path)) fail(ErrorKind::kNotFound, "Cannot sync {}", path);
      for (; !path.empty() && path != durable_root; path.resize(io::parent_of(path).size()))
        unsynced_.erase(path);
    }
  }
  void remove(const std::string& location) override {
    operate(location);
    local_->remove(location);
  }
  bool exists(const std::string& location) override {
    operate(location);
    return local_->exists(location);
  }
  std::vector<io::FileInfo> list(const std::string& folder) override {
    operate(folder);
    return local_->list(folder);
  }

 private:
  class Output final : public arrow::io::OutputStream {
   public:
    Output(std::shared_ptr<OutputStream> file, Faults& faults) : file_(std::move(file)), faults_(faults) {}

    using OutputStream::Write;
    // As with a real file, small writes are gathered, and so fail with a later one or on closing.
    arrow::Status Write(const void* data, int64_t size) override {
      const bool is_first = !std::exchange(has_written_, true);
      return is_first && faults_.strikes() ? injected() : file_->Write(data, size);
    }
    arrow::Status Close() override { return !closed() && faults_.strikes() ? injected() : file_->Close(); }
    arrow::Result<int64_t> Tell() const override { return file_->Tell(); }
    bool closed() const override { return file_->closed(); }

   private:
    static arrow::Status injected() { return arrow::Status::IOError("injected fault"); }

    std::shared_ptr<OutputStream> file_;
    Faults& faults_;
    bool has_written_ = false;
  };

  void operate(const std::string& location) {
    if (faults_.strikes()) fail(ErrorKind::kIo, "injected fault at {}", location);
  }

  Faults& faults_;
  std::shared_ptr<io::Storage> local_ = io::make_storage();
  std::mutex mutex_;
  std::set<std::string> unsynced_;
};

// While it lives, SQLite's writes, syncs and removals are operations too. A removal fails after it has taken
// effect: that of the journal is the commit, so this is a commit whose reply is lost. Nothing really syncs.
class FaultySqlite {
 public:
  explicit FaultySqlite(Faults& faults) : vfs_(*real()) {
    faults_ = &faults;
    vfs_.zName = "faulty";
    vfs_.xOpen = open;
    vfs_.xDelete = [](sqlite3_vfs* /*vfs*/, const char* path, int /*sync*/) {
      const int code = real()->xDelete(real(), path, 0);
      return faults_->strikes() ? SQLITE_IOERR_DELETE : code;
    };
    sqlite3_vfs_register(&vfs_, 1);
  }
  FaultySqlite(const FaultySqlite&) = delete;
  FaultySqlite& operator=(const FaultySqlite&) = delete;
  ~FaultySqlite() {
    sqlite3_vfs_unregister(&vfs_);
    sqlite3_vfs_register(real(), 1);
  }

 private:
  static sqlite3_vfs* real() { return sqlite3_vfs_find("unix"); }

  static int open(sqlite3_vfs* /*vfs*/, const char* path, sqlite3_file* file, int flags, int* out_flags) {
    static std::map<const sqlite3_io_methods*, sqlite3_io_methods> wrapped;
    const int code = real()->xOpen(real(), path, file, flags, out_flags);
    if (file->pMethods == nullptr) return code;
    static const auto write = file->pMethods->xWrite;
    sqlite3_io_methods& methods = wrapped.try_emplace(file->pMethods, *file->pMethods).first->second;
    methods.xWrite = [](sqlite3_file* to, const void* data, int size, sqlite3_int64 offset) {
      return faults_->strikes() ? SQLITE_IOERR_WRITE : write(to, data, size, offset);
    };
    methods.xSync = [](sqlite3_file* /*file*/, int /*flags*/) {
      return faults_->strikes() ? SQLITE_IOERR_FSYNC : SQLITE_OK;
    };
    file->pMethods = &methods;
    return code;
  }

  static inline Faults* faults_ = nullptr;
  sqlite3_vfs vfs_;
};

}  // namespace skipstone::testing
