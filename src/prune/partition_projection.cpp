// What a test of a column implies about the partition values derived from it.
#include <limits>

#include "prune/pruner.h"

namespace skipstone::prune {
namespace {

using iceberg::TransformKind;

constexpr size_t kMostHashedValues = 4096;

bool is_time_transform(TransformKind kind) {
  return kind >= TransformKind::kYear && kind <= TransformKind::kHour;
}

// Whether the transform of `end` is sure to be computed without wrapping round, as are those of all the
// values that writers can have stored near it.
bool transforms_safely(const iceberg::Transform& transform, const iceberg::Type& type, const Value& end) {
  if (end.kind() == Value::Kind::kDecimal) return end.as_decimal() > std::numeric_limits<Int128>::min() / 2;
  if (end.kind() != Value::Kind::kInteger) return true;
  const bool narrow = type.id == iceberg::TypeId::kInt || type.id == iceberg::TypeId::kDate;
  int64_t limit = narrow ? std::numeric_limits<int32_t>::max() : std::numeric_limits<int64_t>::max();
  if (transform.kind == TransformKind::kTruncate) {
    return end.as_integer() >= -limit + transform.parameter && end.as_integer() <= limit;
  }
  if (transform.kind == TransformKind::kHour) limit /= 2;
  return end.as_integer() > -limit && end.as_integer() < limit;
}

// Valid UTF-8 is needed to count characters, and the end of a prefix range may not be.
Value transformed_end(const iceberg::Transform& transform, const iceberg::Type& type, const Value& end,
                      bool upper) {
  if (end.is_null() || !transforms_safely(transform, type, end)) return {};
  if (upper && end.kind() == Value::Kind::kBytes) return end;  // a prefix is never above its string
  return transform.apply(end, type);
}

// The partition values that a row with one of `values` can have; perhaps more.
ValueSet image(const ValueSet& values, const iceberg::Transform& transform, const iceberg::Type& type) {
  if (values.empty() || transform.kind == TransformKind::kIdentity) return values;
  if (transform.kind == TransformKind::kBucket) {
    std::vector<Value> members = values.members(kMostHashedValues);
    if (members.empty()) return ValueSet::everything();
    for (Value& member : members) member = transform.apply(member, type);
    return ValueSet::any_of(members);
  }
  std::vector<Interval> intervals;
  for (const Interval& interval : values.intervals()) {
    Interval result{transformed_end(transform, type, interval.low, false),
                    transformed_end(transform, type, interval.high, !interval.is_point())};
    // Old Java writers rounded times before 1970 towards zero, one partition too high.
    if (is_time_transform(transform.kind) && !result.high.is_null() && result.high.as_integer() < 0) {
      result.high = Value::integer(result.high.as_integer() + 1);
    }
    // Truncating the least integers wraps round to the greatest.
    if (transform.kind == TransformKind::kTruncate && result.low.is_null() &&
        type.value_kind() == Value::Kind::kInteger) {
      const bool may_be_int = type.id == iceberg::TypeId::kInt;
      const int64_t top =
          may_be_int ? std::numeric_limits<int32_t>::max() : std::numeric_limits<int64_t>::max();
      intervals.push_back({Value::integer(top - transform.parameter), {}});
    }
    intervals.push_back(std::move(result));
  }
  return ValueSet(std::move(intervals));
}

Predicate project_leaf(const Predicate& leaf, const iceberg::PartitionSpec& spec,
                       const iceberg::Schema& schema) {
  std::vector<Predicate> necessary;
  std::vector<Predicate> sufficient;
  for (const iceberg::PartitionField& field : spec.fields) {
    const TransformKind kind = field.transform.kind;
    if (field.source_id != leaf.field_id || kind == TransformKind::kVoid || kind == TransformKind::kUnknown) {
      continue;
    }
    const iceberg::Field* source = schema.find(leaf.field_id);
    if (source == nullptr || !field.transform.accepts(source->type)) continue;
    const int id = partition_column_id(field.field_id);
    necessary.push_back(
        Predicate::column(id, image(leaf.values, field.transform, source->type), leaf.matches_null));
    sufficient.push_back(Predicate::column(
        id, image(leaf.values.complement(), field.transform, source->type).complement(), leaf.matches_null));
  }
  if (necessary.empty()) return leaf;
  necessary.push_back(leaf);
  sufficient.push_back(Predicate::all_of(std::move(necessary)));
  return Predicate::any_of(std::move(sufficient));
}

}  // namespace

Predicate with_partitions(const Predicate& predicate, const iceberg::PartitionSpec& spec,
                          const iceberg::Schema& schema) {
  if (spec.fields.empty()) return predicate;
  if (predicate.kind == Predicate::Kind::kColumn) return project_leaf(predicate, spec, schema);
  if (predicate.children.empty()) return predicate;
  // Not through the factories: each test keeps its place, with its own projection around it.
  Predicate projected{.kind = predicate.kind};
  for (const Predicate& child : predicate.children) {
    projected.children.push_back(with_partitions(child, spec, schema));
  }
  return projected;
}

}  // namespace skipstone::prune
