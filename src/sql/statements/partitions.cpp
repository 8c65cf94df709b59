#include <arrow/record_batch.h>
#include <fmt/ranges.h>

#include <duckdb/execution/expression_executor.hpp>
#include <duckdb/parser/parser.hpp>
#include <duckdb/planner/binder.hpp>
#include <duckdb/planner/expression_binder/constant_binder.hpp>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "iceberg/arrow_schema.h"
#include "rewrite/row_changes.h"
#include "scan/batch_reader.h"
#include "scan/live_rows.h"
#include "sql/context.h"
#include "sql/statements/handlers.h"
#include "sql/types.h"

namespace skipstone::sql {
namespace {

using duckdb::LogicalType;
using iceberg::TransformKind;

struct KeyValue {
  iceberg::PartitionField field;
  iceberg::Type source_type;
  Value value;  // a result of the field's transform
};
using Selection = std::vector<KeyValue>;  // all must hold

duckdb::Value evaluate(duckdb::ClientContext& context, const std::string& text) {
  auto parsed = duckdb::Parser::ParseExpressionList(text, context.GetParserOptions());
  const auto binder = duckdb::Binder::CreateBinder(context);
  const auto bound = duckdb::ConstantBinder(*binder, context, "A partition value").Bind(parsed[0]);
  return duckdb::ExpressionExecutor::EvaluateScalar(context, *bound, true);
}

// Nothing where the cast fails, or rounds as it would 1.5 to an integer or a time of day to a date.
std::optional<Value> exactly_as(duckdb::ClientContext& context, const duckdb::Value& given,
                                const iceberg::Type& type) {
  const auto cast = [&](const duckdb::Value& value, const LogicalType& target) {
    duckdb::Value result;
    std::string problem;
    return value.TryCastAs(context, target, result, &problem) ? result : duckdb::Value(target);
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

// A year, month, day or hour as SHOW PARTITIONS spells it, or the time at which it starts, in UTC.
std::optional<Value> period_value(duckdb::ClientContext& context, const duckdb::Value& given,
                                  const iceberg::Transform& transform) {
  std::string text = given.type().id() == duckdb::LogicalTypeId::TIMESTAMP_TZ
                         ? duckdb::Value::TIMESTAMP(given.GetValueUnsafe<duckdb::timestamp_t>()).ToString()
                         : given.ToString();
  const auto dashes = std::ranges::count(text, '-');
  if (transform.kind == TransformKind::kYear && dashes == 0) text += "-01-01";
  if (transform.kind == TransformKind::kMonth && dashes == 1) text += "-01";
  if (transform.kind == TransformKind::kHour && dashes == 3 && text.find(':') == std::string::npos) {
    text.replace(text.rfind('-'), 1, " ").append(":00:00");
  }
  const iceberg::Type timestamp{.id = iceberg::TypeId::kTimestamp};
  const std::optional<Value> start = exactly_as(context, duckdb::Value(text), timestamp);
  if (!start) return std::nullopt;
  Value period = transform.apply(*start, timestamp);
  if (transform.apply(Value::integer(start->as_integer() - 1), timestamp) == period) return std::nullopt;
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
    value = period_value(context, given, transform);
    expected = fmt::format("a whole {}, such as '{}'", transform.to_string(),
                           transform.to_human(Value::integer(0), source));
  }
  if (!value) {
    fail(ErrorKind::kInvalidInput, "The partition key {} takes {}, not {}", field.name, expected,
         given.ToSQLString());
  }
  return *value;
}

// The current spec's fields, then those of earlier ones. A key is known by its name or, if it is the column
// itself, by the name that the column has now.
const iceberg::PartitionField& find_key(const table::Table& table, const std::string& name) {
  const iceberg::TableMetadata& metadata = table.metadata();
  std::vector<const iceberg::PartitionSpec*> specs = {&metadata.spec()};
  for (auto spec = metadata.specs.rbegin(); spec != metadata.specs.rend(); ++spec) specs.push_back(&*spec);
  const iceberg::Field* column = table.schema().find(name);
  std::set<std::string> keys;
  for (const iceberg::PartitionSpec* spec : specs) {
    for (const iceberg::PartitionField& field : spec->fields) {
      const TransformKind kind = field.transform.kind;
      if (kind == TransformKind::kVoid || kind == TransformKind::kUnknown) continue;
      if (table.schema().find(field.source_id) == nullptr) continue;
      if (equals_ignoring_case(field.name, name)) return field;
      if (kind == TransformKind::kIdentity && column != nullptr && column->id == field.source_id)
        return field;
      keys.insert(field.name);
    }
  }
  if (keys.empty())
    fail(ErrorKind::kInvalidInput, "The table {} is not partitioned", display_name(table.name()));
  fail(ErrorKind::kInvalidInput, "{} is not a partition key of {}, whose keys are {}", name,
       display_name(table.name()), fmt::join(keys, ", "));
}

Selection select(duckdb::ClientContext& context, const table::Table& table,
                 const std::vector<syntax::PartitionKey>& keys, std::string_view text) {
  Selection selection;
  for (const syntax::PartitionKey& key : keys) {
    KeyValue chosen;
    pointing_at(text, key.name.offset, [&] {
      chosen.field = find_key(table, key.name.dotted());
      if (std::ranges::find(selection, chosen.field, &KeyValue::field) != selection.end()) {
        fail(ErrorKind::kInvalidInput, "The partition key {} is given twice", chosen.field.name);
      }
    });
    chosen.source_type = table.schema().find(chosen.field.source_id)->type;
    pointing_at(text, key.value.offset, [&] {
      chosen.value =
          partition_value(context, evaluate(context, key.value.text), chosen.field, chosen.source_type);
    });
    selection.push_back(std::move(chosen));
  }
  return selection;
}

// Passes at least the selected rows, whichever spec they are stored under.
prune::Predicate filter_of(const Selection& selection) {
  std::vector<prune::Predicate> parts;
  for (const KeyValue& key : selection) {
    const int id = key.field.transform.kind == TransformKind::kIdentity
                       ? key.field.source_id
                       : prune::partition_column_id(key.field.field_id);
    parts.push_back(key.value.is_null() ? prune::Predicate::is_null(id)
                                        : prune::Predicate::column(id, prune::ValueSet::equal_to(key.value)));
  }
  return prune::Predicate::all_of(std::move(parts));
}

// By the file's partition alone: kSome where its spec lacks one of the keys.
prune::Verdict judge(const Selection& selection, const table::FileTask& task) {
  prune::Verdict verdict = prune::Verdict::kAll;
  for (const KeyValue& key : selection) {
    const auto& fields = task.spec->fields;
    const auto field = std::ranges::find_if(fields, [&](const iceberg::PartitionField& candidate) {
      return candidate.source_id == key.field.source_id && candidate.transform == key.field.transform;
    });
    if (field == fields.end()) {
      verdict = prune::Verdict::kSome;
    } else if (task.file().partition[field - fields.begin()] != key.value) {
      return prune::Verdict::kNone;
    }
  }
  return verdict;
}

// Reads a file of an earlier spec for the rows that would belong to the partition.
std::vector<int64_t> selected_positions(const table::Table& table, const Selection& selection,
                                        const table::FileTask& task) {
  iceberg::Schema projection{.fields = {scan::position_field()}};
  for (const KeyValue& key : selection) {
    const iceberg::Field& column = *table.schema().path_to(key.field.source_id).front();
    if (projection.find(column.id) == nullptr) projection.fields.push_back(column);
  }
  std::vector<int64_t> positions;
  scan::BatchReader(scan::source_of(table), task).read({.projection = projection}, [&](const auto& batch) {
    std::vector<bool> selected(batch->num_rows(), true);
    for (const KeyValue& key : selection) {
      const auto column = iceberg::scalar_column(*batch, projection, key.field.source_id);
      for (int64_t row = 0; row < batch->num_rows(); ++row) {
        selected[row] = selected[row] && key.field.transform.apply(iceberg::value_at(*column, row),
                                                                   key.source_type) == key.value;
      }
    }
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      if (selected[row]) positions.push_back(iceberg::value_at(*batch->column(0), row).as_integer());
    }
  });
  return positions;
}

std::string describe(const Selection& selection) {
  std::vector<std::string> parts;
  for (const KeyValue& key : selection) {
    parts.push_back(key.field.name + "=" + key.field.transform.to_human(key.value, key.source_type));
  }
  return fmt::to_string(fmt::join(parts, "/"));
}

}  // namespace

NamedTypes show_partitions_columns() {
  return {{"partition", LogicalType::VARCHAR},    {"spec_id", LogicalType::INTEGER},
          {"record_count", LogicalType::BIGINT},  {"file_count", LogicalType::BIGINT},
          {"size_in_bytes", LogicalType::BIGINT}, {"delete_file_count", LogicalType::BIGINT}};
}

std::vector<Row> show_partitions(duckdb::ClientContext& context, const syntax::ShowPartitions& statement,
                                 std::string_view text) {
  const table::TablePtr table = read_table(context, statement.table.quoted());
  if (std::ranges::all_of(table->metadata().specs, &iceberg::PartitionSpec::is_unpartitioned)) {
    fail(ErrorKind::kInvalidInput, "The table {} is not partitioned", display_name(table->name()));
  }
  const Selection selection = select(context, *table, statement.keys, text);
  struct Totals {
    table::Tally files;
    std::set<const iceberg::ManifestEntry*> deletes;
  };
  std::map<std::pair<int, iceberg::PartitionTuple>, Totals> partitions;
  const table::ScanPlan plan = table->plan(filter_of(selection));
  for (const table::FileTask& task : plan.tasks) {
    if (judge(selection, task) != prune::Verdict::kAll) continue;
    Totals& totals = partitions[{task.spec->spec_id, task.file().partition}];
    totals.files.count += 1;
    totals.files.rows += std::max<int64_t>(task.file().record_count, 0);
    totals.files.bytes += task.file().file_size;
    for (const auto& entry : task.deletes) totals.deletes.insert(entry.get());
  }

  // A spec may name columns that have since been dropped.
  iceberg::Schema sources;
  std::vector<Row> rows;
  for (const auto& [key, totals] : partitions) {
    const iceberg::PartitionSpec& spec = table->metadata().spec(key.first);
    for (const iceberg::PartitionField& field : spec.fields) {
      const iceberg::Field* source = table->metadata().find_field(field.source_id);
      if (source != nullptr && sources.find(field.source_id) == nullptr) sources.fields.push_back(*source);
    }
    rows.push_back({duckdb::Value(spec.path_of(key.second, sources)), key.first, totals.files.rows,
                    totals.files.count, totals.files.bytes, static_cast<int64_t>(totals.deletes.size())});
  }
  return rows;
}

NamedTypes drop_partition_columns() {
  return {{"partitions_dropped", LogicalType::BIGINT},
          {"files_removed", LogicalType::BIGINT},
          {"rows_removed", LogicalType::BIGINT}};
}

Row drop_partition(duckdb::ClientContext& context, const syntax::DropPartition& statement,
                   std::string_view text) {
  table::Transaction& transaction = write_table(context, resolve_name(context, statement.table.quoted()));
  const table::TablePtr table = transaction.table();
  std::vector<Selection> selections;
  std::vector<prune::Predicate> filters;
  for (const auto& keys : statement.partitions) {
    selections.push_back(select(context, *table, keys, text));
    filters.push_back(filter_of(selections.back()));
  }
  const prune::Predicate filter = prune::Predicate::any_of(std::move(filters));

  rewrite::RowChanges changes(table, rewrite::RowOperation::kDelete, resources_of(context));
  std::set<std::pair<int, iceberg::PartitionTuple>> dropped;
  std::vector<bool> found(selections.size());
  int64_t files = 0;
  int64_t rows = 0;
  for (const table::FileTask& task : table->plan(filter).tasks) {
    bool whole = false;
    int64_t rows_of_file = 0;
    for (size_t i = 0; i < selections.size(); ++i) {
      const prune::Verdict verdict = judge(selections[i], task);
      if (verdict == prune::Verdict::kNone) continue;
      if (verdict == prune::Verdict::kSome) {
        const std::vector<int64_t> positions = selected_positions(*table, selections[i], task);
        if (positions.empty()) continue;
        rows_of_file += static_cast<int64_t>(positions.size() - changes.remove_rows(task, positions).size());
      }
      whole |= verdict == prune::Verdict::kAll;
      found[i] = true;
    }
    if (whole) {
      rows_of_file = changes.remove_file(task);
      dropped.emplace(task.spec->spec_id, task.file().partition);
      ++files;
    }
    rows += rows_of_file;
  }
  if (const auto missing = std::ranges::find(found, false); missing != found.end() && !statement.if_exists) {
    fail(ErrorKind::kNotFound, "The table {} has no partition {}", display_name(table->name()),
         describe(selections[missing - found.begin()]));
  }
  transaction.depends_on(filter);
  changes.stage(transaction);
  return {static_cast<int64_t>(dropped.size()), files, rows};
}

}  // namespace skipstone::sql
