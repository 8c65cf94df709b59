#include "parquet/read/columns.h"

#include <parquet/properties.h>
#include <parquet/schema.h>

#include "base/error.h"

namespace skipstone::parquet {
namespace {

using ::parquet::arrow::SchemaField;
using ::parquet::schema::GroupNode;
using ::parquet::schema::NodePtr;
using ::parquet::schema::NodeVector;

// parquet-cpp refuses a map with optional keys. So it is shown a list of pairs, which has the same levels,
// and the pairs get this name, by which the map is restored.
constexpr std::string_view kDisguisedPairs = "\xFFkey_value";

NodeVector children_of(const GroupNode& group);

bool has_optional_keys(const GroupNode& group) {
  if (!group.logical_type()->is_map() || group.field_count() != 1 || !group.field(0)->is_group())
    return false;
  const auto& pairs = static_cast<const GroupNode&>(*group.field(0));
  return pairs.is_repeated() && pairs.field_count() == 2 && pairs.field(0)->is_optional();
}

// A copy, because a node that is put in a group is told that this is its parent.
NodePtr with_maps_disguised(const ::parquet::schema::Node& node) {
  if (node.is_primitive()) {
    const auto& leaf = static_cast<const ::parquet::schema::PrimitiveNode&>(node);
    return ::parquet::schema::PrimitiveNode::Make(leaf.name(), leaf.repetition(), leaf.logical_type(),
                                                  leaf.physical_type(), leaf.type_length(), leaf.field_id());
  }
  const auto& group = static_cast<const GroupNode&>(node);
  if (!has_optional_keys(group)) {
    const auto logical = group.logical_type()->is_none() ? nullptr : group.logical_type();
    return GroupNode::Make(group.name(), group.repetition(), children_of(group), logical, group.field_id());
  }
  const NodePtr pairs = GroupNode::Make(std::string(kDisguisedPairs), ::parquet::Repetition::REPEATED,
                                        children_of(static_cast<const GroupNode&>(*group.field(0))));
  return GroupNode::Make(group.name(), group.repetition(), {pairs}, ::parquet::LogicalType::List(),
                         group.field_id());
}

NodeVector children_of(const GroupNode& group) {
  NodeVector children;
  for (int i = 0; i < group.field_count(); ++i) children.push_back(with_maps_disguised(*group.field(i)));
  return children;
}

bool holds_optional_keys(const GroupNode& group) {
  for (int i = 0; i < group.field_count(); ++i) {
    if (group.field(i)->is_group() && holds_optional_keys(static_cast<const GroupNode&>(*group.field(i))))
      return true;
  }
  return has_optional_keys(group);
}

void restore_maps(SchemaField& column) {
  if (column.children.empty()) return;
  arrow::FieldVector children;
  for (SchemaField& child : column.children) {
    restore_maps(child);
    children.push_back(child.field);
  }
  const arrow::Type::type kind = column.field->type()->id();
  if (kind == arrow::Type::STRUCT) {
    column.field = column.field->WithType(arrow::struct_(children));
  } else if (kind == arrow::Type::MAP || children[0]->name() == kDisguisedPairs) {
    const arrow::DataType& pair = *children[0]->type();
    column.field = column.field->WithType(
        std::make_shared<arrow::MapType>(pair.field(0)->WithNullable(false), pair.field(1)));
  } else {
    column.field = column.field->WithType(arrow::list(children[0]));
  }
}

}  // namespace

::parquet::arrow::SchemaManifest columns_of(const ::parquet::SchemaDescriptor& schema) {
  ::parquet::ArrowReaderProperties properties;
  properties.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);
  properties.set_arrow_extensions_enabled(false);
  ::parquet::arrow::SchemaManifest manifest;
  if (!holds_optional_keys(*schema.group_node())) {
    check(::parquet::arrow::SchemaManifest::Make(&schema, nullptr, properties, &manifest));
    return manifest;
  }
  ::parquet::SchemaDescriptor disguised;
  disguised.Init(with_maps_disguised(*schema.group_node()));
  check(::parquet::arrow::SchemaManifest::Make(&disguised, nullptr, properties, &manifest));
  manifest.descr = &schema;
  for (SchemaField& column : manifest.schema_fields) restore_maps(column);
  return manifest;
}

}  // namespace skipstone::parquet
