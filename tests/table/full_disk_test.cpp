// A disk that takes no write, not even SQLite's, until some files have been removed.
#include <sqlite3.h>

#include "support/catalogs.h"

namespace skipstone::table {
namespace {

using testing::fails_with;

class FillingStorage final : public io::Storage {
 public:
  static inline int files_too_many = 0;

  std::shared_ptr<arrow::io::RandomAccessFile> open(const std::string& location) override {
    return local_->open(location);
  }
  // The device gives the system's own error.
  std::shared_ptr<arrow::io::OutputStream> create(const std::string& location) override {
    return local_->create(files_too_many > 0 ? "/dev/full" : location);
  }
  void sync(const std::vector<std::string>& /*locations*/, const std::string& /*durable_root*/) override {}
  void remove(const std::string& location) override {
    if (local_->exists(location)) --files_too_many;
    local_->remove(location);
  }
  bool exists(const std::string& location) override { return local_->exists(location); }
  std::vector<io::FileInfo> list(const std::string& folder) override { return local_->list(folder); }

 private:
  std::shared_ptr<io::Storage> local_ = io::make_storage();
};

class FullDisk : public testing::CatalogTest {
 protected:
  void SetUp() override {
    vfs_.zName = "full";
    vfs_.xOpen = [](sqlite3_vfs* /*vfs*/, const char* path, sqlite3_file* file, int flags, int* out_flags) {
      if ((flags & SQLITE_OPEN_MAIN_JOURNAL) == 0 || FillingStorage::files_too_many <= 0)
        return real()->xOpen(real(), path, file, flags, out_flags);
      file->pMethods = nullptr;
      return SQLITE_FULL;
    };
    sqlite3_vfs_register(&vfs_, 1);
    catalog = catalog::open_warehouse({.folder = dir / "w", .storage = std::make_shared<FillingStorage>()});
    create();
    first = add({data("a"), data("b")});
    remove("a");
  }
  void TearDown() override {
    FillingStorage::files_too_many = 0;
    catalog.reset();
    sqlite3_vfs_unregister(&vfs_);
    sqlite3_vfs_register(real(), 1);
  }

  int64_t first = 0;

 private:
  static sqlite3_vfs* real() { return sqlite3_vfs_find("unix"); }

  sqlite3_vfs vfs_ = *real();
};

TEST_F(FullDisk, ExpiryMakesRoomForItsOwnCommit) {
  FillingStorage::files_too_many = 4;
  EXPECT_THAT([&] { edit([](auto& /*table*/) {}); }, fails_with(ErrorKind::kIo, "the disk is full"));
  EXPECT_EQ(expire_all().data_files, 1);
  EXPECT_EQ(latest()->metadata().snapshots.size(), 1);
  EXPECT_EQ(scanned(), "b");
  EXPECT_THAT(remove_orphans(), ::testing::IsEmpty());
}

TEST_F(FullDisk, ExpiryThatCannotMakeEnoughSaysSoAndIsRepeated) {
  FillingStorage::files_too_many = 100;
  EXPECT_THAT([&] { expire_all(); }, fails_with(ErrorKind::kIo, "expire again"));
  FillingStorage::files_too_many = 0;
  EXPECT_EQ(scanned(), "b");
  EXPECT_THAT([&] { roll_back(first); }, fails_with(ErrorKind::kConflict, "expired"));
  EXPECT_EQ(expire_all().snapshots, 1);
}

TEST_F(FullDisk, APurgeMakesRoomForTheDropOrIsRepeated) {
  FillingStorage::files_too_many = 100;
  EXPECT_THAT([&] { purge(); }, fails_with(ErrorKind::kIo, "purge it again"));
  FillingStorage::files_too_many = 0;
  purge();

  create();
  add({data("c")});
  FillingStorage::files_too_many = 3;
  purge();
  EXPECT_FALSE(catalog->table_exists(name));
  EXPECT_THAT(storage->list(dir / "w/main"), ::testing::IsEmpty());
}

}  // namespace
}  // namespace skipstone::table
