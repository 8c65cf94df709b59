// The native half of bench/planning.py.
//
//   planning_driver write FOLDER FILES           a table that is only metadata; prints its metadata file
//   planning_driver plan METADATA LOW HIGH       plans LOW <= order_id <= HIGH; prints the seconds that it
//                                                took cold and then warm, and the path of each file
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <random>
#include <thread>

#include "base/resources.h"
#include "base/text.h"
#include "iceberg/types/single_value.h"
#include "table/plan.h"

namespace {

using namespace skipstone;
using namespace skipstone::iceberg;

constexpr int64_t kFilesPerManifest = 1000;
constexpr int64_t kFilesPerDay = 250;
constexpr int64_t kRowsPerFile = 1'000'000;
constexpr int kOrderId = 1;
constexpr int kOrderedOn = 2;
constexpr int kWarmPlans = 3;

const int kThreads = static_cast<int>(std::thread::hardware_concurrency());

Schema orders_schema() {
  Schema schema{
      .fields = {{kOrderId, "order_id", {TypeId::kLong}}, {kOrderedOn, "ordered_on", {TypeId::kDate}}}};
  const std::vector<Type> types = {
      {TypeId::kLong}, {TypeId::kString}, {TypeId::kDouble}, {TypeId::kDecimal, 12, 2}, {TypeId::kTimestamp}};
  for (int id = 3; id <= 12; ++id)
    schema.fields.push_back({id, fmt::format("c{}", id), types[id % types.size()]});
  return schema;
}

Value value_near(uint64_t number, const Type& type) {
  switch (type.value_kind()) {
    case Value::Kind::kBytes:
      return Value::bytes(fmt::format("name-{:011}", number));
    case Value::Kind::kReal:
      return Value::real(static_cast<double>(number) / 7);
    case Value::Kind::kDecimal:
      return Value::decimal(number);
    default:
      return Value::integer(static_cast<int64_t>(number));
  }
}

// Order ids rise through the files, each range overlapping the next. Other columns have random bounds.
DataFile orders_file(const TableMetadata& table, int64_t number, std::mt19937& random) {
  const Value day = Value::integer(15'000 + number / kFilesPerDay);
  DataFile file{.path = fmt::format("{}/data/{}/{}.parquet", table.location,
                                    table.spec().path_of({day}, table.schema()), random_uuid()),
                .partition = {day},
                .record_count = kRowsPerFile,
                .file_size = static_cast<int64_t>(60'000'000 + random() % 8'000'000),
                .split_offsets = {4}};
  for (const Field& field : table.schema().fields) {
    const uint64_t low = field.id == kOrderId ? number * kRowsPerFile : random();
    const uint64_t high = low + (field.id == kOrderId ? 2 * kRowsPerFile : random());
    const auto bound = [&](uint64_t near) {
      return encode_value(field.id == kOrderedOn ? day : value_near(near, field.type), field.type);
    };
    file.metrics[field.id] = {
        .size = random() % 8'000'000,
        .value_count = kRowsPerFile,
        .null_count = field.id <= kOrderedOn ? 0 : random() % 100,
        .nan_count = field.type.is_floating() ? std::optional<int64_t>(0) : std::nullopt,
        .lower_bound = bound(low),
        .upper_bound = bound(high)};
  }
  return file;
}

void write_table(io::Storage& storage, const std::string& folder, int64_t files) {
  TableMetadata table{.table_uuid = random_uuid(),
                      .location = folder,
                      .last_sequence_number = 1,
                      .last_column_id = orders_schema().highest_field_id(),
                      .schemas = {orders_schema()},
                      .specs = {{.fields = {{kOrderedOn, kFirstPartitionFieldId, "ordered_on"}}}},
                      .last_partition_id = kFirstPartitionFieldId,
                      .current_snapshot_id = 1,
                      .refs = {{"main", {.snapshot_id = 1}}}};
  std::vector<ManifestFile> manifests((files + kFilesPerManifest - 1) / kFilesPerManifest);
  parallel_for({storage.executor(), kThreads}, manifests.size(), [&](size_t manifest) {
    std::mt19937 random(manifest);
    const auto first = static_cast<int64_t>(manifest) * kFilesPerManifest;
    std::vector<ManifestEntry> entries;
    for (int64_t number = first; number < std::min(files, first + kFilesPerManifest); ++number) {
      entries.push_back({.file = orders_file(table, number, random)});
    }
    manifests[manifest] =
        write_manifest(storage, fmt::format("{}/metadata/m{}.avro", folder, manifest), table, 1, entries);
  });
  Snapshot snapshot{.snapshot_id = 1,
                    .sequence_number = 1,
                    .manifest_list = folder + "/metadata/snap-1.avro",
                    .operation = "append"};
  write_manifest_list(storage, table, snapshot, std::move(manifests));
  table.snapshots.push_back(snapshot);
  const std::string location = folder + "/metadata/v1.metadata.json";
  storage.write(location, to_json(table));
  fmt::print("{}", location);
}

void plan_table(io::Storage& storage, const std::string& location, int64_t low, int64_t high) {
  const auto filter =
      prune::Predicate::column(kOrderId, prune::ValueSet::between(Value::integer(low), Value::integer(high)));
  TableMetadata table;
  table::ScanPlan plan;
  const auto timed_plan = [&](bool cold) {
    const auto start = std::chrono::steady_clock::now();
    if (cold) table = parse_table_metadata(std::string_view(*storage.read(location)), location);
    plan = table::plan_scan(storage, table, table.current_snapshot(), table.schema(), filter,
                            {.threads = kThreads});
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
  const double cold = timed_plan(true);
  std::vector<double> warm(kWarmPlans);
  std::ranges::generate(warm, [&] { return timed_plan(false); });
  std::ranges::sort(warm);
  fmt::print("{}\n{}\n", cold, warm[kWarmPlans / 2]);
  for (const table::FileTask& task : plan.tasks) fmt::print("{}\n", task.file().path);
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  const std::shared_ptr<io::Storage> storage = io::make_storage();
  if (arguments.size() == 3 && arguments[0] == "write") {
    write_table(*storage, arguments[1], std::stoll(arguments[2]));
  } else if (arguments.size() == 4 && arguments[0] == "plan") {
    plan_table(*storage, arguments[1], std::stoll(arguments[2]), std::stoll(arguments[3]));
  } else {
    fmt::print(stderr, "Usage: planning_driver write FOLDER FILES | plan METADATA LOW HIGH\n");
    return 2;
  }
}
