// Manifests, manifest lists and the Avro below them. tests/interop/test_avro.py checks them against fastavro.
#include <cmath>

#include "support/errors.h"
#include "support/manifests.h"

namespace skipstone::iceberg {
namespace {

using testing::avro_file;
using testing::fails_with;
using testing::ManifestTable;

const std::vector<Field> kOneColumn = {{1, "id", {TypeId::kLong}}};

std::vector<ManifestEntry> entries_of(ManifestTable& table, size_t manifest) {
  return read_manifest(table.storage, table.manifests.at(manifest), table.metadata);
}

std::string record_of(const std::string& type) {
  return R"({"type":"record","name":"r","fields":[{"name":"f","type":)" + type + "}]}";
}

std::function<void()> opening(const std::string& file) {
  return [file] {
    Cache cache;
    const avro::File opened(file, 1 << 20, cache);
    avro::Decoder(opened.records()).skip(opened.schema());
  };
}

TEST(Manifest, KeepsEveryFieldAndEveryTypeOfPartitionValue) {
  const std::vector<std::pair<Type, Value>> values = {
      {{TypeId::kBoolean}, Value::integer(1)},
      {{TypeId::kInt}, Value::integer(-7)},
      {{TypeId::kFloat}, Value::real(NAN)},
      {{TypeId::kDouble}, Value::real(-2.5)},
      {{TypeId::kDecimal, 20, 2}, Value::decimal(-750)},
      {{TypeId::kDate}, Value::integer(-1)},
      {{TypeId::kTime}, Value::integer(5)},
      {{TypeId::kTimestampTzNs}, Value::integer(int64_t{1} << 62)},
      {{TypeId::kString}, Value::bytes("warehouse-europe-north")},
      {{TypeId::kUuid}, Value::bytes(std::string(16, '\xe0'))},
      {{.id = TypeId::kFixed, .length = 2}, Value::bytes("ab")},
      {{TypeId::kBinary}, Value::bytes("")}};
  std::vector<Field> fields;
  std::vector<PartitionField> partitioning;
  DataFile full{.path = "a é.parquet",
                .record_count = 3,
                .file_size = 9,
                .split_offsets = {4, 8},
                .sort_order_id = 2,
                .first_row_id = 70};
  for (const auto& [type, value] : values) {
    const int id = static_cast<int>(fields.size()) + 1;
    fields.push_back({id, "1 c#" + std::to_string(id), type});
    partitioning.push_back({id, 999 + id, fields.back().name});
    full.partition.push_back(value);
  }
  full.metrics = {{1, {10, 3, 1, 0, "lo", ""}}, {2, {.null_count = 3}}};
  const DataFile bare{.path = "b", .partition = PartitionTuple(values.size()), .first_row_id = 0};
  ManifestTable table(fields, partitioning, 3);
  table.commit({{full, bare}});

  const std::vector<ManifestEntry> entries = entries_of(table, 0);
  ASSERT_EQ(entries.size(), 2);
  EXPECT_TRUE(entries[0].file == full);
  EXPECT_TRUE(entries[1].file == bare);
  const std::vector<PartitionSummary>& summaries = table.manifests[0].partitions;
  EXPECT_EQ(summaries.at(2), (PartitionSummary{.contains_null = true, .contains_nan = true}));
  EXPECT_EQ(summaries.at(8).upper_bound, "warehouse-europe-north");
}

TEST(Manifest, NewEntriesInheritFromTheListAndOldOnesKeepTheirOwn) {
  ManifestTable table(kOneColumn, {}, 3);
  table.commit({{{.path = "a", .record_count = 10}}});
  ManifestEntry kept = entries_of(table, 0).at(0);
  kept.status = EntryStatus::kExisting;
  table.manifests.clear();
  table.commit_entries(
      {{{.file = {.path = "b", .record_count = 5}}, kept, {.file = {.path = "c", .record_count = 1}}}});

  std::vector<std::array<int64_t, 3>> inherited;
  for (const ManifestEntry& entry : entries_of(table, 0)) {
    inherited.push_back({*entry.snapshot_id, *entry.sequence_number, *entry.file.first_row_id});
  }
  EXPECT_EQ(inherited, (std::vector<std::array<int64_t, 3>>{{102, 2, 10}, {101, 1, 0}, {102, 2, 15}}));
  EXPECT_EQ(table.manifests[0].min_sequence_number, 1);
  EXPECT_EQ(table.manifests[0].existing_rows, 10);
  EXPECT_GE(table.metadata.next_row_id, 16);
}

TEST(Manifest, NoPartOfOnePassesForTheWhole) {
  ManifestTable table(kOneColumn);
  table.commit({{{.path = "a"}, {.path = "b"}}});
  const std::string manifest = table.storage.text_of(table.manifests[0].path);
  for (size_t size = manifest.size() - 200; size < manifest.size(); ++size) {
    EXPECT_THAT(
        [&] {
          parse_manifest(manifest.substr(0, size), table.manifests[0], table.metadata,
                         *table.storage.cache());
        },
        fails_with(ErrorKind::kCorrupt, table.manifests[0].path));
  }
  Snapshot snapshot = *table.metadata.current_snapshot();
  snapshot.summary["total-data-files"] = "2";
  const std::string list = table.storage.text_of(snapshot.manifest_list);
  for (size_t size = list.size() - 200; size < list.size(); ++size) {
    table.storage.write(snapshot.manifest_list, list.substr(0, size));
    EXPECT_THAT([&] { read_manifest_list(table.storage, snapshot); },
                fails_with(ErrorKind::kCorrupt, snapshot.manifest_list));
  }
}

TEST(Manifest, AFileOfAnotherKindIsRefused) {
  ManifestTable table(kOneColumn);
  table.commit({{{.path = "a"}}});
  const std::string manifest = table.storage.text_of(table.manifests[0].path);
  const std::string list = table.storage.text_of(table.metadata.current_snapshot()->manifest_list);
  EXPECT_THAT([&] { parse_manifest(list, table.manifests[0], table.metadata, *table.storage.cache()); },
              fails_with(ErrorKind::kCorrupt, "not a manifest"));
  EXPECT_THAT([&] { parse_manifest_list(manifest, "l", *table.storage.cache()); },
              fails_with(ErrorKind::kCorrupt, "not a manifest list"));
  EXPECT_THAT([&] { parse_manifest_list("PAR1", "l", *table.storage.cache()); },
              fails_with(ErrorKind::kCorrupt, "not an Avro file"));
}

TEST(Manifest, EntriesThatWouldBeMisreadAreNotWritten) {
  ManifestTable table(kOneColumn);
  const DataFile deletes{.content = FileContent::kPositionDeletes, .path = "d"};
  EXPECT_THAT(([&] { table.commit({{{.path = "a"}, deletes}}); }),
              fails_with(ErrorKind::kInvalidInput, "d differs"));
  EXPECT_THAT([&] { table.commit_entries({{{.status = EntryStatus::kExisting}}}); },
              fails_with(ErrorKind::kInvalidInput, "no sequence number"));
}

TEST(Avro, LimitsAreKeptBeforeAnyWorkIsDone) {
  const auto corrupt = [](const std::string& words) { return fails_with(ErrorKind::kCorrupt, words); };
  std::string deep = "\"long\"";
  for (int i = 0; i < avro::kMaxSchemaNesting; ++i) deep.insert(0, R"({"type":"array","items":)").append("}");
  avro::Encoder huge_count;
  huge_count.write_long(int64_t{1} << 60);
  const std::string longs = record_of("\"long\"");

  EXPECT_THAT(opening(avro_file(record_of(deep), 0, "")), corrupt("more than 32 levels"));
  EXPECT_THAT(opening(avro_file(record_of("\"r\""), 0, "")), corrupt("recursive type r"));
  EXPECT_THAT(opening(avro_file(longs + std::string(avro::kMaxSchemaBytes, ' '), 0, "")),
              corrupt("schema is larger"));
  EXPECT_THAT(opening(avro_file(longs, 1, std::string(2 << 20, '\0'))), corrupt("more than the limit"));
  EXPECT_THAT(opening(avro_file(longs, int64_t{1} << 60, "x")), corrupt("more records than bytes"));
  EXPECT_THAT(opening(avro_file(record_of(R"({"type":"array","items":"null"})"), 1, huge_count.bytes())),
              corrupt("longer than the file"));
  EXPECT_THAT(opening(avro_file(longs, 1, "x", "xz")), fails_with(ErrorKind::kUnsupported, "codec xz"));
}

// Each type holds the one before it twice, so walking the last would take a billion steps for no bytes.
TEST(Avro, TypesThatTakeNoBytesTakeNoTime) {
  std::string type = R"({"type":"record","name":"t0","fields":[]})";
  for (int i = 1; i < 30; ++i) {
    type = fmt::format(R"({{"type":"record","name":"t{}","fields":[{{"type":{}}},{{"type":"t{}"}}]}})", i,
                       type, i - 1);
  }
  Cache cache;
  const avro::File file(
      avro_file(R"({"type":"record","fields":[{"type":"long"},{"type":)" + type + "}]}", 1, "x"), 100, cache);
  EXPECT_EQ(file.schema().stored.size(), 1);
}

TEST(Avro, AFlipAnywhereInOurBlocksIsRefused) {
  avro::Writer writer(R"({"type":"record","fields":[{"name":"n","type":"long"}]})", {});
  for (int n = 0; n < 40; ++n) writer.next_record().write_long(n * n);
  const std::string whole = std::move(writer).finish(1 << 20);
  Cache cache;
  EXPECT_EQ(avro::File(whole, 1 << 20, cache).record_count(), 40);
  // The sync marker ends the header, as it does each block.
  for (size_t bit = 8 * whole.find(whole.substr(whole.size() - 16)); bit < 8 * whole.size(); ++bit) {
    std::string flipped = whole;
    flipped[bit / 8] = static_cast<char>(flipped[bit / 8] ^ (1 << bit % 8));
    EXPECT_THROW(avro::File(flipped, 1 << 20, cache), Error) << bit;
  }
}

}  // namespace
}  // namespace skipstone::iceberg
