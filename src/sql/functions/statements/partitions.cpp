#include "rewrite/partitions.h"

#include <fmt/ranges.h>

#include <duckdb/execution/expression_executor.hpp>
#include <duckdb/parser/parser.hpp>
#include <duckdb/planner/binder.hpp>
#include <duckdb/planner/expression_binder/constant_binder.hpp>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "sql/catalog/definition.h"
#include "sql/context.h"
#include "sql/convert/types.h"
#include "sql/functions/metadata_functions.h"
#include "sql/functions/statements/handlers.h"

namespace skipstone::sql {
namespace {

using duckdb::LogicalType;
using iceberg::TransformKind;

duckdb::Value evaluate(duckdb::ClientContext& context, const std::string& text) {
  auto parsed = duckdb::Parser(context).ParseExpressionList(text);
  const auto binder = duckdb::Binder::CreateBinder(context);
  const auto bound = duckdb::ConstantBinder(*binder, context, "A partition value").Bind(parsed[0]);
  return duckdb::ExpressionExecutor::EvaluateScalar(context, *bound, true);
}

// Nothing where the cast fails, or rounds as it would 1.5 to an integer or a time of day to a date.
std::optional<Value> exactly_as(duckdb::ClientContext& context, const duckdb::Value& given,
                                const iceberg::Type& type) {
  const auto cast = [&](const duckdb::Value& value, const LogicalType& target) {
    std::string problem;
    return value.TryCastAs(context, target, &problem).value_or(duckdb::Value(target));
  };
  const LogicalType target = to_duckdb(type);
  const duckdb::Value value = cast(given, target);
  if (value.IsNull()) return std::nullopt;
  if (type.id == iceberg::TypeId::kDate || (target.IsNumeric() && !type.is_floating())) {
    const LogicalType finer = target.IsNumeric() ? LogicalType::DOUBLE : LogicalType::TIMESTAMP;
    if (!duckdb::Value::NotDistinctFrom(cast(given, finer), cast(value, finer))) return std::nullopt;
  }
  return from_duckdb(value, type);
}

// A year, month, day or hour as SHOW PARTITIONS spells it, or the time at which it starts: in UTC, unless it
// has an offset and the column has a zone.
std::optional<Value> period_value(const duckdb::Value& given, const iceberg::Transform& transform,
                                  const iceberg::Type& source) {
  // Neither this nor the cast below asks the session for its zone.
  std::string text = given.ToString();
  const auto dashes = std::ranges::count(text, '-');
  if (transform.kind == TransformKind::kYear && dashes == 0) text += "-01-01";
  if (transform.kind == TransformKind::kMonth && dashes == 1) text += "-01";
  if (transform.kind == TransformKind::kHour && dashes == 3 && text.find(':') == std::string::npos) {
    text.replace(text.rfind('-'), 1, " ").append(":00:00");
  }
  const bool has_zone =
      source.id == iceberg::TypeId::kTimestampTz || source.id == iceberg::TypeId::kTimestampTzNs;
  std::string problem;
  const auto instant = duckdb::Value(text).DefaultTryCastAs(
      has_zone ? LogicalType::TIMESTAMP_TZ : LogicalType::TIMESTAMP, &problem);
  if (!instant) return std::nullopt;
  const auto start = instant->GetValueUnsafe<int64_t>();
  const iceberg::Type timestamp{.id = iceberg::TypeId::kTimestamp};
  Value period = transform.apply(Value::integer(start), timestamp);
  if (transform.apply(Value::integer(start - 1), timestamp) == period) return std::nullopt;
  return period;
}

Value partition_value(duckdb::ClientContext& context, const duckdb::Value& given,
                      const iceberg::PartitionField& field, const iceberg::Type& source) {
  if (given.IsNull()) return {};
  const iceberg::Transform& transform = field.transform;
  std::optional<Value> value;
  std::string expected;
  if (transform.kind == TransformKind::kBucket) {
    value = exactly_as(context, given, transform.result_type(source));
    if (value && (value->as_integer() < 0 || value->as_integer() >= transform.parameter)) value.reset();
    expected = fmt::format("a bucket from 0 to {}", transform.parameter - 1);
  } else if (transform.kind == TransformKind::kIdentity || transform.kind == TransformKind::kTruncate) {
    value = exactly_as(context, given, source);
    expected = "a value of type " + to_duckdb(source).ToString();
    if (value && transform.apply(*value, source) != *value) {
      expected = fmt::format("a truncated value, such as {}",
                             transform.to_human(transform.apply(*value, source), source));
      value.reset();
    }
  } else {
    value = period_value(given, transform, source);
    expected = fmt::format("a whole {}, such as '{}'", transform.to_string(),
                           transform.to_human(Value::integer(0), source));
  }
  if (!value) {
    fail(ErrorKind::kInvalidInput, "The partition key {} takes {}, not {}", field.name, expected,
         given.ToSQLString());
  }
  return *value;
}

// Searches the current spec, then earlier ones. A key is known by its name, or as PARTITIONED BY would give
// it.
const iceberg::PartitionField& find_key(duckdb::ClientContext& context, const table::Table& table,
                                        const std::string& text) {
  const table::PartitionTerm term =
      partition_terms(duckdb::Parser(context).ParseExpressionList(text)).front();
  const iceberg::TableMetadata& metadata = table.metadata();
  std::vector<const iceberg::PartitionSpec*> specs = {&metadata.spec()};
  for (auto spec = metadata.specs.rbegin(); spec != metadata.specs.rend(); ++spec) specs.push_back(&*spec);
  const iceberg::Field* column = table.schema().find(term.column);
  const iceberg::PartitionField* by_name = nullptr;
  std::set<std::string> keys;
  for (const iceberg::PartitionSpec* spec : specs) {
    for (const iceberg::PartitionField& field : spec->fields) {
      const TransformKind kind = field.transform.kind;
      if (kind == TransformKind::kVoid || kind == TransformKind::kUnknown) continue;
      if (table.schema().find(field.source_id) == nullptr) continue;
      if (column != nullptr && column->id == field.source_id && field.transform == term.transform)
        return field;
      if (by_name == nullptr && equals_ignoring_case(field.name, term.column)) by_name = &field;
      keys.insert(field.name);
    }
  }
  if (by_name != nullptr && term.transform.kind == TransformKind::kIdentity) return *by_name;
  if (keys.empty())
    fail(ErrorKind::kInvalidInput, "The table {} is not partitioned", display_name(table.name()));
  fail(ErrorKind::kInvalidInput, "{} is not a partition key of {}, whose keys are {}", text,
       display_name(table.name()), fmt::join(keys, ", "));
}

rewrite::PartitionSet select(duckdb::ClientContext& context, const table::Table& table,
                             const std::vector<dialect::PartitionKey>& given, std::string_view text) {
  std::vector<iceberg::PartitionField> keys;
  iceberg::PartitionTuple values;
  for (const dialect::PartitionKey& pair : given) {
    pointing_at(text, pair.key.offset, [&] {
      const iceberg::PartitionField& key = find_key(context, table, pair.key.text);
      if (std::ranges::find(keys, key) != keys.end()) {
        fail(ErrorKind::kInvalidInput, "The partition key {} is given twice", key.name);
      }
      keys.push_back(key);
    });
    pointing_at(text, pair.value.offset, [&] {
      values.push_back(partition_value(context, evaluate(context, pair.value.text), keys.back(),
                                       table.schema().find(keys.back().source_id)->type));
    });
  }
  return {std::move(keys), {std::move(values)}};
}

std::string describe(const rewrite::PartitionSet& partition, const iceberg::Schema& schema) {
  std::vector<std::string> parts;
  for (const iceberg::PartitionField& key : partition.keys) {
    const Value& value = partition.values.begin()->at(parts.size());
    parts.push_back(key.name + "=" + key.transform.to_human(value, schema.find(key.source_id)->type));
  }
  return fmt::to_string(fmt::join(parts, "/"));
}

}  // namespace

NamedTypes show_partitions_columns() {
  return {{"partition", LogicalType::VARCHAR},    {"spec_id", LogicalType::INTEGER},
          {"record_count", LogicalType::BIGINT},  {"file_count", LogicalType::BIGINT},
          {"size_in_bytes", LogicalType::BIGINT}, {"delete_file_count", LogicalType::BIGINT}};
}

std::vector<Row> show_partitions(duckdb::ClientContext& context, const dialect::ShowPartitions& statement,
                                 std::string_view text) {
  const table::TablePtr table = read_table(context, statement.table.quoted());
  if (std::ranges::all_of(table->metadata().specs, &iceberg::PartitionSpec::is_unpartitioned)) {
    fail(ErrorKind::kInvalidInput, "The table {} is not partitioned", display_name(table->name()));
  }
  const rewrite::PartitionSet selection = select(context, *table, statement.keys, text);
  struct Totals {
    duckdb::Value name;
    table::Tally files;
    std::set<const iceberg::ManifestEntry*> deletes;
  };
  std::map<std::pair<int, iceberg::PartitionTuple>, Totals> partitions;
  const table::ScanPlan plan = table->plan(selection.filter());
  for (const table::FileTask& task : plan.tasks) {
    if (selection.judge(task) != prune::Verdict::kAll) continue;
    Totals& totals = partitions[{task.spec->spec_id, task.file().partition}];
    if (totals.files.count++ == 0) totals.name = partition_text(table->metadata(), task.file());
    totals.files.rows += std::max<int64_t>(task.file().record_count, 0);
    totals.files.bytes += task.file().file_size;
    for (const auto& entry : task.deletes) totals.deletes.insert(entry.get());
  }

  std::vector<Row> rows;
  rows.reserve(partitions.size());
  for (const auto& [key, totals] : partitions) {
    rows.push_back({totals.name, key.first, totals.files.rows, totals.files.count, totals.files.bytes,
                    static_cast<int64_t>(totals.deletes.size())});
  }
  return rows;
}

NamedTypes drop_partition_columns() {
  return {{"partitions_dropped", LogicalType::BIGINT},
          {"files_removed", LogicalType::BIGINT},
          {"rows_removed", LogicalType::BIGINT}};
}

Row drop_partition(duckdb::ClientContext& context, const dialect::DropPartition& statement,
                   std::string_view text) {
  table::Transaction& transaction = write_table(context, resolve_name(context, statement.table.quoted()));
  const table::TablePtr table = transaction.table();
  std::vector<rewrite::PartitionSet> named;
  named.reserve(statement.partitions.size());
  for (const auto& keys : statement.partitions) named.push_back(select(context, *table, keys, text));
  const rewrite::DroppedPartitions dropped =
      rewrite::drop_partitions(transaction, named, resources_of(context), [&](size_t empty) {
        if (statement.if_exists) return;
        fail(ErrorKind::kNotFound, "The table {} has no partition {}", display_name(table->name()),
             describe(named[empty], table->schema()));
      });
  return {dropped.partitions, dropped.files, dropped.rows};
}

}  // namespace skipstone::sql
