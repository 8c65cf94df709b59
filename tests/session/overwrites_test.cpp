// DuckDB's own statements write plain files. None may take the place of one that has to stay.
#include <fstream>

#include "support/sql.h"

namespace skipstone::testing {
namespace {

namespace fs = std::filesystem;

class Overwrites : public SqlTest {
 protected:
  void SetUp() override {
    fs::create_directory(dir / "outside");
    run(
        fmt::format("CREATE TABLE t AS SELECT 1 a; INSERT OVERWRITE t VALUES (2); ANALYZE t;"
                    "COPY (SELECT 3 a) TO '{0}/outside/adopted.parquet'; CALL add_files('t', '{0}/outside');"
                    "SET skipstone_record_workload = false",
                    dir.path()));
  }

  // The bytes of each file in a folder.
  static std::map<std::string, std::string> contents(const std::string& folder) {
    std::map<std::string, std::string> files;
    for (const auto& entry : fs::recursive_directory_iterator(folder)) {
      std::ifstream file(entry.path());
      if (entry.is_regular_file()) files[entry.path()].assign(std::istreambuf_iterator<char>(file), {});
    }
    return files;
  }

  void reopen_read_only() {
    Options read_only = options();
    read_only.read_only = true;
    warehouse = connect(read_only);
  }
};

TEST_F(Overwrites, NoStatementReplacesAFileOfATableOrTheCatalog) {
  Rows needed = rows("SELECT file_path FROM table_files('t')");
  needed.push_back(dir / "warehouse/catalog.db");
  for (const char* ending : {".parquet", ".avro", ".stats", ".metadata.json"}) {
    for (const auto& [path, bytes] : contents(dir / "warehouse/main")) {
      if (path.ends_with(ending)) needed.push_back(path);
    }
  }
  fs::create_directory_symlink(dir / "outside", dir / "link");
  needed.push_back(dir / "link/../outside/adopted.parquet");
  needed.push_back(dir / "link/adopted.parquet");

  const auto before = contents(dir.path());
  for (const std::string& path : needed) {
    for (const char* statement : {"COPY (SELECT 9) TO '{}' (FORMAT csv)",
                                  "COPY (SELECT 9) TO '{}' (FORMAT parquet, USE_TMP_FILE false)",
                                  "COPY (SELECT 9 a, 9 b) TO '{}' (FORMAT csv, PARTITION_BY (a), OVERWRITE)",
                                  "SET log_query_path = '{}'"}) {
      EXPECT_THAT(running(fmt::format(fmt::runtime(statement), path)),
                  fails_with(ErrorKind::kInvalidInput, "Cannot overwrite"))
          << statement << " " << path;
    }
  }
  for (const char* folder : {"warehouse", "warehouse/main", "outside"}) {
    EXPECT_THAT(
        running(fmt::format("COPY (SELECT 9 a, 9 b) TO '{}' (PARTITION_BY (a), OVERWRITE)", dir / folder)),
        fails_with(ErrorKind::kInvalidInput, "Cannot overwrite"));
  }
  EXPECT_EQ(contents(dir.path()), before);
  EXPECT_EQ(value("SELECT sum(a) FROM t"), "5");
}

TEST_F(Overwrites, AnEarlierExportIsReplacedWhereverItLies) {
  for (const std::string& path :
       {dir / "out.csv", dir / "outside/out.parquet", dir / "warehouse/out.parquet"})
    EXPECT_EQ(value(fmt::format("COPY (SELECT 8) TO '{0}'; COPY (SELECT 9 a) TO '{0}'; FROM '{0}'", path)),
              "9");
}

TEST_F(Overwrites, TheFilesOfATableThatCannotBeReadAreSpared) {
  const std::string file =
      value("SELECT file_path FROM table_files('t') WHERE file_path LIKE '%/warehouse/%'");
  for (const auto& [path, bytes] : contents(dir / "warehouse/main")) {
    if (path.ends_with(".metadata.json")) std::ofstream(path) << "{";
  }
  EXPECT_THAT(running(fmt::format("COPY (SELECT 9) TO '{}'", file)),
              fails_with(ErrorKind::kInvalidInput, "may need it"));
}

TEST_F(Overwrites, ReadOnlyChangesNoFileThatExists) {
  run(
      fmt::format("COPY t TO '{0}/out.csv'; EXPORT DATABASE '{0}/export'; ATTACH '{0}/other.duckdb';"
                  "CREATE TABLE other.u AS SELECT 7; DETACH other",
                  dir.path()));
  reopen_read_only();
  const auto before = contents(dir.path());
  for (const char* statement :
       {"COPY (SELECT 9) TO '{}/out.csv'", "COPY (SELECT 9) TO '{}/out.csv' (USE_TMP_FILE false)",
        "COPY (SELECT 9 a, 9 b) TO '{}/export' (PARTITION_BY (a), OVERWRITE)", "EXPORT DATABASE '{}/export'",
        "ATTACH '{}/other.duckdb'", "SET log_query_path = '{}/out.csv'"}) {
    EXPECT_THAT(running(fmt::format(fmt::runtime(statement), dir.path())),
                fails_with(ErrorKind::kInvalidInput, "read-only"))
        << statement;
  }
  EXPECT_EQ(contents(dir.path()), before);
  EXPECT_EQ(value(fmt::format("ATTACH '{}/other.duckdb' (READ_ONLY); FROM other.u", dir.path())), "7");
}

TEST_F(Overwrites, ReadOnlyStillWritesNewFilesAndSpills) {
  reopen_read_only();
  EXPECT_EQ(
      value(fmt::format("COPY t TO '{0}'; COPY (SELECT 9 a) TO '{0}'; FROM '{0}'", dir / "new.parquet")),
      "9");
  run("SET memory_limit = '40MB'; CREATE TEMP TABLE large AS SELECT hash(i) h FROM range(8000000) r(i)");
  EXPECT_EQ(value("SELECT count(*) > 0 FROM duckdb_temporary_files()"), "true");
  run("DROP TABLE large");
}

}  // namespace
}  // namespace skipstone::testing
