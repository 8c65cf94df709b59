// A table is opened by its folder, in which a killed writer has left the metadata file of its commit.
#include "catalog/metadata_files.h"
#include "support/catalogs.h"

namespace skipstone::table {
namespace {

using testing::fails_with;

class KilledWriter : public testing::CatalogTest {
 protected:
  // Leaves what a kill just before the catalog's swap does. Returns the new metadata file.
  std::string kill_an_append() {
    const TablePtr base = latest();
    Transaction transaction = begin();
    transaction.append({data("lost")});
    std::string written;
    EXPECT_ANY_THROW(catalog::commit_metadata_file(
        *storage, &base->version(), transaction.table()->metadata(), [&](const std::string& location) {
          written = location;
          throw Error(ErrorKind::kCommitUnknown, "killed");
        }));
    killed.push_back(std::move(transaction));
    return written;
  }

  std::string read(const std::string& path, const CatalogPtr& witness = nullptr) {
    const TablePtr table = open_table(storage, path, witness);
    std::string labels;
    for (const FileTask& task : table->plan().tasks) labels += label_of(task.file().path);
    return labels;
  }

  std::vector<Transaction> killed;
};

TEST_F(KilledWriter, TheWarehouseAroundTheFolderKnowsEvenWithoutAMarker) {
  create();
  add({data("a")});
  storage->remove(catalog::pending_marker_of(kill_an_append()));
  copy_folder("w", "copy");
  for (const std::string& path : {folder(), "file://" + folder() + "/metadata/", dir / "copy/main/t"})
    EXPECT_EQ(read(path), "a") << path;
  add({data("b")});
  EXPECT_EQ(read(folder()), "ab");
}

TEST_F(KilledWriter, WithNoCatalogToAskTheFolderIsRefusedUntilTheNextCommit) {
  create_at("t", dir / "outside");
  add({data("a")});
  kill_an_append();
  EXPECT_THAT([&] { read(folder()); }, fails_with(ErrorKind::kInvalidInput, "or was killed"));
  EXPECT_EQ(read(folder(), catalog), "a");
  add({data("b")});
  EXPECT_EQ(read(folder()), "ab");
}

TEST_F(KilledWriter, ACatalogThatHasHandedTheTableOverIsNotBelieved) {
  create();
  const std::string path = folder();
  reopen("successor");
  register_table(catalog, name, path, true);
  add({data("a")});
  EXPECT_EQ(read(path, catalog), "a");
  add({data("b")});
  EXPECT_EQ(read(path), "ab");
}

}  // namespace
}  // namespace skipstone::table
