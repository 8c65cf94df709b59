#include "catalog/catalog.h"

#include <filesystem>

#include "catalog/sqlite/sqlite.h"
#include "iceberg/metadata/properties.h"
#include "io/location.h"
#include "support/errors.h"
#include "support/files.h"

namespace skipstone::catalog {
namespace {

using ::testing::ElementsAre;
using testing::fails_with;

class SqliteCatalog : public ::testing::Test {
 protected:
  std::shared_ptr<Catalog> open(bool read_only = false) {
    return open_warehouse({.folder = dir / "w", .read_only = read_only});
  }

  TableVersion create(const TableName& name, iceberg::Properties properties = {}) {
    return catalog->commit(name, nullptr,
                           {.location = catalog->stage_table(name, {}).metadata->location,
                            .schemas = {{.fields = {{1, "id"}}}},
                            .specs = {{}},
                            .properties = std::move(properties)});
  }

  size_t metadata_files(const TableVersion& table) {
    return catalog->storage()->list(metadata_folder(*table.metadata)).size();
  }

  testing::TempDir dir;
  std::shared_ptr<Catalog> catalog = open();
  const TableName t{.table = "t"};
};

TEST_F(SqliteCatalog, ReadingCreatesNothingAndLaterSeesWhatOthersCreate) {
  const auto reader = open(true);
  EXPECT_THAT(reader->list_namespaces(), ElementsAre("main"));
  EXPECT_FALSE(reader->load(t));
  EXPECT_THAT([&] { reader->create_namespace("n"); }, fails_with(ErrorKind::kInvalidInput, "read-only"));
  EXPECT_THAT([&] { catalog->drop_table(t); }, fails_with(ErrorKind::kNotFound, "main.t"));
  EXPECT_FALSE(std::filesystem::exists(dir / "w"));
  create(t);
  EXPECT_THAT(reader->list_tables("main"), ElementsAre("t"));
}

TEST_F(SqliteCatalog, AnUnchangedTableIsNotReadAgain) {
  const TableVersion first = create(t);
  const auto reader = open();
  const auto loaded = reader->load(t)->metadata;
  EXPECT_EQ(reader->load(t)->metadata, loaded);
  EXPECT_EQ(reader->storage()->counters().read_requests, 1);
  const TableVersion second = catalog->commit(t, &first, *first.metadata);
  EXPECT_EQ(reader->load(t)->metadata_location, second.metadata_location);
}

TEST_F(SqliteCatalog, OfTwoCommitsOnOneVersionTheSecondConflictsAndLeavesNoFile) {
  const TableVersion base = create(t);
  const TableVersion winner = open()->commit(t, &base, *base.metadata);
  EXPECT_THAT([&] { catalog->commit(t, &base, *base.metadata); }, fails_with(ErrorKind::kConflict, "main.t"));
  EXPECT_THAT([&] { catalog->commit(t, nullptr, *base.metadata); },
              fails_with(ErrorKind::kConflict, "exists"));
  EXPECT_EQ(catalog->load(t)->metadata_location, winner.metadata_location);
  EXPECT_EQ(metadata_files(base), 2);
}

TEST_F(SqliteCatalog, ACurrentMetadataFileIsFoundByItsNameThroughAnIndex) {
  const TableVersion first = create(t);
  const TableVersion second = catalog->commit(t, &first, *first.metadata);
  EXPECT_FALSE(catalog->is_current_metadata_file(io::file_name_of(first.metadata_location)));
  EXPECT_TRUE(catalog->is_current_metadata_file(io::file_name_of(second.metadata_location)));

  Sqlite database(dir / "w/catalog.db");
  const std::string index =
      database.query("SELECT sql FROM sqlite_master WHERE name = 'skipstone_metadata_file_names_v1'").at(0);
  EXPECT_THAT(database.query(fmt::format("EXPLAIN QUERY PLAN SELECT 1 FROM iceberg_tables WHERE {} = 'f'",
                                         index.substr(index.find('(')))),
              ::testing::Contains(::testing::StartsWith("SEARCH")));
}

TEST_F(SqliteCatalog, AnyNameGetsAFolderOfItsOwnInsideTheWarehouse) {
  std::set<std::string> folders;
  for (const std::string name : {"../up", "a/b", "a_b", "a b", "it's", "Å", "."}) {
    const std::string folder = io::canonical(create({"..", name}).metadata->location);
    EXPECT_EQ(io::parent_of(io::parent_of(folder)), io::canonical(dir / "w"));
    EXPECT_TRUE(folders.insert(folder).second);
    EXPECT_TRUE(catalog->table_exists({"..", name}));
  }
  EXPECT_THAT([&] { create({.table = std::string(256, 'x')}); }, fails_with(ErrorKind::kInvalidInput, "255"));
}

TEST_F(SqliteCatalog, ANewTableDoesNotMoveInWithARenamedOne) {
  const TableVersion first = create(t);
  catalog->rename_table(t, {"other", "u"});
  EXPECT_NE(create(t).metadata->location, first.metadata->location);
  EXPECT_THAT([&] { catalog->rename_table(t, {"other", "u"}); },
              fails_with(ErrorKind::kInvalidInput, "exists"));
  EXPECT_THAT([&] { catalog->drop_namespace("other"); },
              fails_with(ErrorKind::kInvalidInput, "still holds u"));
  catalog->drop_table({"other", "u"});
  catalog->drop_namespace("other");
  EXPECT_THAT(catalog->list_namespaces(), ElementsAre("main"));
}

TEST_F(SqliteCatalog, ARegisteredTableStaysReadOnlyUnderANewName) {
  const TableName renamed{.table = "renamed"};
  catalog->register_table({.table = "r"}, create(t).metadata_location, false);
  catalog->rename_table({.table = "r"}, renamed);
  const TableVersion version = *open()->load(renamed);
  EXPECT_THAT([&] { catalog->commit(renamed, &version, *version.metadata); },
              fails_with(ErrorKind::kInvalidInput, "another catalog"));
}

TEST_F(SqliteCatalog, ACatalogFromBeforeViewsIsUsedAsItIs) {
  std::filesystem::create_directories(dir / "w");
  Sqlite(dir / "w/catalog.db")
      .execute(
          "CREATE TABLE iceberg_tables (catalog_name, table_namespace, table_name, metadata_location, "
          "previous_metadata_location)");
  create(t);
  EXPECT_THAT(open()->list_tables("main"), ElementsAre("t"));
}

TEST_F(SqliteCatalog, ADamagedCatalogIsNamed) {
  catalog->storage()->write(dir / "w/catalog.db", std::string(4096, 'x'));
  EXPECT_THAT([&] { catalog->load(t); }, fails_with(ErrorKind::kCorrupt, "catalog.db"));
}

TEST(Properties, StandardOnesAreCheckedAndOthersAreFree) {
  for (const auto& [key, value] : iceberg::Properties{{"gc.enabled", "no"},
                                                      {"write.delete.mode", "lazy"},
                                                      {"write.target-file-size-bytes", "1GB"},
                                                      {"history.expire.min-snapshots-to-keep", "0"},
                                                      {"write.metadata.metrics.column.a", "truncate(0)"}}) {
    EXPECT_THAT([&] { iceberg::validate_property(key, value); }, fails_with(ErrorKind::kInvalidInput, key));
    EXPECT_NO_THROW(iceberg::validate_property("my." + key, value));
  }
  // A table that had this property could not be opened again.
  EXPECT_THAT([] { iceberg::validate_property("encryption.key-id", "k"); },
              fails_with(ErrorKind::kUnsupported, "Encryption"));
}

}  // namespace
}  // namespace skipstone::catalog
