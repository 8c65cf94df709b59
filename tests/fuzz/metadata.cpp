// Table metadata, and the name mapping that it may hold.
#include "iceberg/metadata/name_mapping.h"
#include "iceberg/metadata/table_metadata.h"
#include "iceberg/types/arrow_schema.h"
#include "iceberg/types/single_value.h"
#include "skipstone/error.h"
#include "support/sample_metadata.h"
#include "target.h"

namespace skipstone::fuzz {
namespace {

using namespace iceberg;

constexpr std::string_view kVersion1 = R"({"format-version":1,"location":"t","last-updated-ms":1,
"last-column-id":2,"schema":{"fields":[{"id":1,"name":"a","required":false,"type":"timestamp_ns",
"initial-default":"2020-01-01T00:00:00.000000001"},{"id":2,"name":"b","required":false,"type":"float",
"initial-default":1.5}]},"partition-spec":[{"source-id":1,"name":"h","transform":"hour"}],
"current-snapshot-id":1,"snapshots":[{"snapshot-id":1,"timestamp-ms":1,"manifests":["m"]}]})";

// What is done with a table as soon as it is opened.
void use(const TableMetadata& table) {
  to_arrow(table.schema());
  for (const Field* field : table.schema().scalar_fields()) format_value(field->initial_default, field->type);
  for (const PartitionSpec& spec : table.specs) {
    table.partition_types(spec);
    for (const PartitionField& field : spec.fields) {
      const Field* source = table.schema().find(field.source_id);
      if (source == nullptr || !field.transform.accepts(source->type)) continue;
      field.transform.to_human(field.transform.apply(source->initial_default, source->type), source->type);
    }
  }
}

}  // namespace

std::vector<std::string> seeds() {
  const std::string text(testing::kSampleMetadata);
  const TableMetadata table = parse_table_metadata(text);
  return {to_json(table), gzip(text), std::string(kVersion1), to_json(name_mapping_of(table.schema()))};
}

void run(std::string_view input) {
  if (input.starts_with('[')) {
    const std::string written = to_json(parse_name_mapping(input));
    expect(to_json(parse_name_mapping(written)) == written, "a name mapping is written as it was read");
    return;
  }
  const TableMetadata table = parse_table_metadata(input);
  use(table);
  try {
    const std::string written = to_json(table);
    expect(to_json(parse_table_metadata(written)) == written, "metadata is written as it was read");
  } catch (const Error& error) {
    expect(false, error.what());  // a commit would leave a table that cannot be opened
  }
}

}  // namespace skipstone::fuzz
