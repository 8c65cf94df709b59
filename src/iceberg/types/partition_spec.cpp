#include "iceberg/types/partition_spec.h"

#include <arrow/util/uri.h>

#include <algorithm>

#include "base/error.h"

namespace skipstone::iceberg {
namespace {

// File systems limit a name to 255 bytes. Folder names are for people: manifests hold the true values.
std::string escaped(std::string_view text, size_t limit) {
  std::string result = arrow::util::UriEscape(text);
  if (result.size() > limit) result.resize(std::min(limit, result.find('%', limit - 2)));
  return result;
}

}  // namespace

bool PartitionSpec::is_unpartitioned() const {
  return std::ranges::all_of(
      fields, [](const PartitionField& field) { return field.transform.kind == TransformKind::kVoid; });
}

std::string PartitionSpec::path_of(const PartitionTuple& partition, const Schema& schema) const {
  std::string path;
  for (size_t i = 0; i < fields.size(); ++i) {
    const PartitionField& field = fields[i];
    const Field* source = schema.find(field.source_id);
    if (source == nullptr && !partition.at(i).is_null()) {
      fail(ErrorKind::kNotFound, "The source column of the partition field {} has been dropped", field.name);
    }
    const std::string value =
        field.transform.to_human(partition.at(i), source != nullptr ? source->type : Type());
    path += fmt::format("{}{}={}", i == 0 ? "" : "/", escaped(field.name, 90), escaped(value, 160));
  }
  return path;
}

}  // namespace skipstone::iceberg
