// A table in a real warehouse, whose data files are empty stand-ins: for tests of commits and upkeep.
#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "iceberg/metadata/properties.h"
#include "io/location.h"
#include "support/errors.h"
#include "support/files.h"
#include "support/manifests.h"
#include "table/transaction.h"

namespace skipstone::testing {

// The table has the columns k and region. A file is known by a label, which ends its name.
class TableTest : public ::testing::Test {
 protected:
  using DataFile = iceberg::DataFile;
  using Transaction = table::Transaction;

  static constexpr int kKey = 1;
  static constexpr int kRegion = 2;

  static table::TableDefinition definition() { return {.columns = {{.name = "k"}, {.name = "region"}}}; }
  void create(iceberg::Properties properties = {}, std::vector<table::PartitionTerm> partitioning = {}) {
    table::TableDefinition wanted = definition();
    wanted.properties = std::move(properties);
    wanted.partitioning = std::move(partitioning);
    Transaction::create(catalog, name, wanted).commit();
  }

  table::TablePtr latest() const { return table::load_table(catalog, name); }
  Transaction begin() const { return Transaction(latest()); }
  int64_t current_id() const { return *latest()->metadata().current_snapshot_id; }

  // Ten rows whose k is `key`, under the current spec.
  DataFile data(const std::string& label, int64_t key = 0, int64_t region = 0) {
    const table::TablePtr table = latest();
    const iceberg::PartitionSpec& spec = table->metadata().spec();
    DataFile file{.spec_id = spec.spec_id, .record_count = 10, .file_size = 100};
    for (const auto& field : spec.fields)
      file.partition.push_back(Value::integer(field.source_id == kKey ? key : region));
    file.path = table->new_data_location(spec, file.partition, "." + label);
    file.metrics[kKey] = bounds(Value::integer(key), Value::integer(key), {});
    storage->write(file.path, "");
    return files[label] = file;
  }

  DataFile position_deletes(const std::string& label, const std::string& of) {
    DataFile file = data(label);
    file.content = iceberg::FileContent::kPositionDeletes;
    file.spec_id = files.at(of).spec_id;
    file.partition = files.at(of).partition;
    file.referenced_data_file = files.at(of).path;
    file.record_count = 1;
    if (latest()->metadata().format_version >= 3) {
      file.format = "PUFFIN";
      file.content_offset = file.content_size = 4;
    }
    return files[label] = file;
  }

  DataFile equality_deletes(const std::string& label, int64_t key, int64_t region = 0) {
    DataFile file = data(label, key, region);
    file.content = iceberg::FileContent::kEqualityDeletes;
    file.equality_ids = {kKey};
    return files[label] = file;
  }

  // Each commits one snapshot, and returns its id.
  int64_t change(table::FileChanges changes) {
    Transaction transaction = begin();
    transaction.change_rows(std::move(changes));
    return *transaction.commit()->metadata().current_snapshot_id;
  }
  int64_t add(std::vector<DataFile> added) { return change({.added = std::move(added)}); }
  int64_t remove(const std::string& label) { return change({.removed = {files.at(label)}}); }

  void edit(const std::function<void(iceberg::TableMetadata&)>& change) {
    Transaction transaction = begin();
    transaction.update_metadata(change);
    transaction.commit();
  }
  void alter(const table::SchemaChange& change) {
    Transaction transaction = begin();
    transaction.change_schema(change);
    transaction.commit();
  }
  void roll_back(int64_t snapshot_id) {
    Transaction transaction = begin();
    transaction.rollback_to(snapshot_id);
    transaction.commit();
  }

  static std::string label_of(const std::string& path) { return path.substr(path.rfind('.') + 1); }

  // "a b-d": the files that a scan reads, in order, each with the deletes that reach it. All must exist.
  std::string scanned(const table::ScanPlan& plan) const {
    std::string text;
    for (const table::FileTask& task : plan.tasks) {
      EXPECT_TRUE(storage->exists(task.file().path)) << task.file().path;
      text += (text.empty() ? "" : " ") + label_of(task.file().path);
      for (const auto& deletes : task.deletes) {
        EXPECT_TRUE(storage->exists(deletes->file.path)) << deletes->file.path;
        text += "-" + label_of(deletes->file.path);
      }
    }
    return text;
  }
  std::string scanned() const {
    latest()->storage()->cache()->clear();
    return scanned(latest()->plan());
  }

  bool on_disk(const std::string& label) const { return storage->exists(files.at(label).path); }
  std::string summary(const std::string& key) const {
    return iceberg::text_property(latest()->current_snapshot()->summary, key, "none");
  }

  TempDir dir;
  table::CatalogPtr catalog = catalog::open_warehouse({.folder = dir / "w"});
  std::shared_ptr<io::Storage> storage = catalog->storage();
  table::TableName name{.table = "t"};
  std::map<std::string, DataFile> files;
};

}  // namespace skipstone::testing
