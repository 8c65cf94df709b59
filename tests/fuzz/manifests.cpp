// Avro files, manifests and manifest lists, and planning a scan on what they hold.
//
// The first byte says what the rest is. Mutations seldom get past a schema or a compressed block, so most
// inputs are bare records, which are put in a valid file here; the second byte is their count.
#include "support/manifests.h"

#include <cmath>

#include "iceberg/encoding/compression.h"
#include "iceberg/metadata/table_metadata.h"
#include "table/manifest_index.h"
#include "table/plan.h"
#include "target.h"

namespace skipstone::fuzz {
namespace {

using namespace iceberg;
using prune::Predicate;
using prune::ValueSet;

// The first three are also the order of Sample::files.
enum Form : char { kDataRecords, kDeleteRecords, kListRecords, kWholeManifest, kWholeList, kFormCount };

struct Sample {
  struct File {
    std::string location;
    std::string bytes;
    std::string schema;
  };

  testing::ManifestTable table{
      {{1, "id", {TypeId::kLong}},
       {2, "name", {TypeId::kString}},
       {3, "x", {TypeId::kDouble}},
       {4, "price", {TypeId::kDecimal, 9, 2}},
       {5, "key", {TypeId::kUuid}}},
      {{1, 1000, "b", Transform::parse("bucket[4]")}, {2, 1001, "name"}, {3, 1002, "x"}, {4, 1003, "price"}},
      3};
  std::vector<File> files;
  std::vector<Predicate> filters = {Predicate::always()};

  Sample() {
    const std::vector values = {Value::integer(1), Value::bytes("n"), Value::real(0.5), Value::decimal(-750),
                                Value::bytes(std::string(16, 'k'))};
    DataFile data{
        .path = "a", .partition = {values.begin(), values.begin() + 4}, .record_count = 9, .file_size = 99};
    for (const Field& field : table.metadata.schema().fields) {
      const Value& value = values[field.id - 1];
      data.metrics[field.id] = testing::bounds(value, value, field.type);
      filters.push_back(Predicate::column(field.id, ValueSet::at_least(value)));
    }
    data.split_offsets = {4, 50};
    std::vector<DataFile> deletes(3, data);
    deletes[0].content = FileContent::kEqualityDeletes;
    deletes[0].equality_ids = {1, 3, 5};
    deletes[1].content = deletes[2].content = FileContent::kPositionDeletes;
    deletes[1].metrics = {{kDeleteFilePathFieldId, {.lower_bound = "a", .upper_bound = "b"}}};
    deletes[2].format = "PUFFIN";
    deletes[2].referenced_data_file = "a";
    deletes[2].content_offset = deletes[2].content_size = 4;
    table.commit({{data, {.path = "b", .partition = {{}, {}, Value::real(NAN), {}}}}});
    table.commit({deletes});
    for (const std::string& location : {table.manifests[0].path, table.manifests[1].path,
                                        table.metadata.current_snapshot()->manifest_list}) {
      const std::string bytes = table.storage.text_of(location);
      files.push_back({location, bytes, avro::read_header(bytes)["avro.schema"]});
    }
  }
};

Sample& sample() {
  static Sample sample;
  return sample;
}

void plan(testing::ManifestTable& table, const Predicate& filter) {
  const Schema& schema = table.metadata.schema();
  const table::ScanPlan plan =
      table::plan_scan(table.storage, table.metadata, table.metadata.current_snapshot(), schema, filter,
                       {.with_metrics = filter.kind == Predicate::Kind::kTrue});
  expect(plan.files_kept.count == std::ssize(plan.tasks), "the tally counts the tasks");
  for (const table::FileTask& task : plan.tasks) {
    for (const Field& field : schema.fields) {
      const prune::ColumnSummary summary = task.stats->column(field.id)->at(task.stats_block);
      expect(summary.min.is_null() || summary.max.is_null() || summary.min <= summary.max,
             "bounds are in order");
      expect(table::column_size(task, field.id).value_or(0) >= 0, "a size is not negative");
    }
  }
}

}  // namespace

std::vector<std::string> seeds() {
  std::vector<std::string> inputs;
  for (const Form form : {kDataRecords, kDeleteRecords, kListRecords}) {
    const Sample::File& file = sample().files[form];
    const avro::File parsed(file.bytes, kMaxManifestBytes, *sample().table.storage.cache());
    inputs.push_back(std::string{form, static_cast<char>(parsed.record_count())}.append(parsed.records()));
    if (form == kDeleteRecords) continue;
    const std::string prefix{form == kListRecords ? kWholeList : kWholeManifest, 0};
    inputs.push_back(prefix + file.bytes);
    inputs.push_back(prefix + testing::avro_file(file.schema, parsed.record_count(), parsed.records()));
    inputs.push_back(prefix + testing::avro_file(file.schema, parsed.record_count(),
                                                 compress(Codec::kZstd, parsed.records()), "zstandard"));
    inputs.push_back(prefix + testing::avro_file(file.schema, parsed.record_count(),
                                                 compress(Codec::kSnappy, parsed.records()) +
                                                     testing::big_endian(crc32_of(parsed.records())),
                                                 "snappy"));
  }
  return inputs;
}

void run(std::string_view input) {
  if (input.size() < 2) return;
  const int form = static_cast<uint8_t>(input[0]) % kFormCount;
  const bool whole = form >= kWholeManifest;
  const int whole_target = form == kWholeList ? kListRecords : kDataRecords;
  const Sample::File& target = sample().files[whole ? whole_target : form];
  testing::ManifestTable& table = sample().table;
  for (const Sample::File& file : sample().files) table.storage.write(file.location, file.bytes);
  table.storage.write(target.location, whole ? std::string(input.substr(2))
                                             : testing::avro_file(target.schema, input[1], input.substr(2)));
  table.storage.cache()->clear();
  for (const Predicate& filter : sample().filters) plan(table, filter);
}

}  // namespace skipstone::fuzz
