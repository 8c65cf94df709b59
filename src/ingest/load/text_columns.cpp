#include "ingest/load/text_columns.h"

#include <duckdb/function/scalar/strftime_format.hpp>
#include <duckdb/main/client_context_state.hpp>

#include "base/text.h"
#include "sql/convert/errors.h"
#include "sql/convert/types.h"

namespace skipstone::sql {
namespace {

using iceberg::TypeId;
using ingest::CellRule;

constexpr const char* kFunctionName = "__skipstone_read_cell";

// The function's second argument is a place in this list.
struct Rules : duckdb::ClientContextState {
  std::vector<CellRule> list;
};

std::vector<CellRule>& rules_of(duckdb::ClientContext& context) {
  return context.registered_state->GetOrCreate<Rules>(kFunctionName)->list;
}

struct BoundRule : duckdb::FunctionData {
  BoundRule(size_t index, CellRule rule) : index(index), rule(std::move(rule)) {}

  duckdb::unique_ptr<duckdb::FunctionData> Copy() const override {
    return duckdb::make_uniq<BoundRule>(index, rule);
  }
  bool Equals(const duckdb::FunctionData& other) const override {
    return index == other.Cast<BoundRule>().index;
  }

  size_t index;
  CellRule rule;
};

template <typename Stored, typename Read>
void read_cells(const CellRule& rule, duckdb::Vector& texts, duckdb::Vector& out, duckdb::idx_t count) {
  duckdb::UnaryExecutor::Execute<duckdb::string_t, Stored>(
      texts, out, count, [&](const duckdb::string_t& cell) -> std::optional<Stored> {
        const std::string_view text = ingest::trimmed({cell.GetData(), cell.GetSize()});
        Read value{};
        if (text.empty() || !rule.read(text, value)) {
          if (!rule.is_null(text)) {
            throw duckdb::InvalidInputException("%s does not fit the type %s", ingest::show_cell(text),
                                                out.GetType().ToString());
          }
          return std::nullopt;
        }
        if constexpr (std::is_same_v<Stored, duckdb::hugeint_t>) {
          return Stored(static_cast<int64_t>(value >> 64), static_cast<uint64_t>(value));
        } else {
          return static_cast<Stored>(value);
        }
      });
}

template <typename Stored>
void read_whole_cells(const CellRule& rule, duckdb::Vector& texts, duckdb::Vector& out, duckdb::idx_t count) {
  const auto read =
      rule.type.id == TypeId::kDecimal ? read_cells<Stored, Int128> : read_cells<Stored, int64_t>;
  read(rule, texts, out, count);
}

void read_vector(duckdb::DataChunk& arguments, duckdb::ExpressionState& state, duckdb::Vector& out) {
  const CellRule& rule =
      state.expr.Cast<duckdb::BoundFunctionExpression>().BindInfo()->Cast<BoundRule>().rule;
  duckdb::Vector& texts = arguments.data[0];
  switch (out.GetType().InternalType()) {
    case duckdb::PhysicalType::BOOL:
      return read_cells<bool, int64_t>(rule, texts, out, arguments.size());
    case duckdb::PhysicalType::INT16:
      return read_cells<int16_t, Int128>(rule, texts, out, arguments.size());
    case duckdb::PhysicalType::INT32:
      return read_whole_cells<int32_t>(rule, texts, out, arguments.size());
    case duckdb::PhysicalType::INT64:
      return read_whole_cells<int64_t>(rule, texts, out, arguments.size());
    case duckdb::PhysicalType::INT128:
      return read_cells<duckdb::hugeint_t, Int128>(rule, texts, out, arguments.size());
    case duckdb::PhysicalType::FLOAT:
      return read_cells<float, double>(rule, texts, out, arguments.size());
    default:
      return read_cells<double, double>(rule, texts, out, arguments.size());
  }
}

duckdb::unique_ptr<duckdb::FunctionData> bind_rule(duckdb::BindScalarFunctionInput& input) {
  auto& context = input.GetClientContext();
  auto& arguments = input.GetArguments();
  const std::vector<CellRule>& rules = rules_of(context);
  if (rules.empty() || !arguments[1]->IsFoldable())
    throw duckdb::BinderException("Only a load may call %s", kFunctionName);
  const auto index = duckdb::ExpressionExecutor::EvaluateScalar(context, *arguments[1]).GetValue<uint64_t>();
  input.GetBoundFunction().SetReturnType(to_duckdb(rules.at(index).type));
  return duckdb::make_uniq<BoundRule>(index, rules[index]);
}

ingest::MomentParser format_parser(const std::vector<std::string>& formats) {
  std::vector<duckdb::StrpTimeFormat> parsers(formats.size());
  for (size_t i = 0; i < formats.size(); ++i) {
    const std::string error = duckdb::StrTimeFormat::ParseFormatSpecifier(formats[i], parsers[i]);
    if (!error.empty()) fail(ErrorKind::kInvalidInput, "The date format {} is wrong: {}", formats[i], error);
  }
  return [parsers = std::move(parsers)](std::string_view text) -> std::optional<ingest::Moment> {
    using Specifier = duckdb::StrTimeSpecifier;
    for (const duckdb::StrpTimeFormat& parser : parsers) {
      duckdb::StrpTimeFormat::ParseResult parsed;
      duckdb::date_t date{};
      if (!parser.Parse(text.data(), text.size(), parsed) || parsed.is_special || !parsed.TryToDate(date))
        continue;
      ingest::Moment moment{.days = date.days};
      const auto& [year, month, day, hour, minute, second, nanos, offset] = parsed.data;
      if (parser.HasFormatSpecifier(Specifier::MINUTE_PADDED) || hour + minute + second + nanos > 0) {
        moment.time = {((hour * 60 + minute) * 60 + second) * ingest::kMicrosPerSecond + nanos / 1000,
                       nanos % 1000};
      }
      if (parser.HasFormatSpecifier(Specifier::UTC_OFFSET)) moment.offset_seconds = offset;
      return moment;
    }
    return std::nullopt;
  };
}

}  // namespace

ingest::Conventions conventions_of(const ReadJob& job) {
  ingest::Conventions conventions{.date_order = job.request.date_order};
  if (const auto thousands = job.option("thousands"))
    conventions.decimal_point = *thousands == "." ? ',' : '.';
  if (const auto point = job.option("decimal_separator")) {
    if (*point != "." && *point != ",")
      fail(ErrorKind::kInvalidInput, "The decimal separator must be . or ,");
    conventions.decimal_point = point->front();
  }
  std::vector<std::string> formats;
  for (const char* name : {"dateformat", "timestampformat"}) {
    if (const auto format = job.option(name)) formats.push_back(*format);
  }
  if (!formats.empty()) conventions.moment_parser = format_parser(formats);
  return conventions;
}

const iceberg::Type* wanted_type(const ReadJob& job, const std::string& column) {
  if (const iceberg::Field* field = job.table_column(column)) return &field->type;
  const auto named = job.types.find(to_lower(column));
  return named == job.types.end() ? nullptr : &named->second;
}

CellRule make_rule(const ReadJob& job, const ingest::ColumnProfile& profile, const iceberg::Type& type,
                   const ingest::Conventions& conventions) {
  if (type.is_nested()) return {};
  CellRule rule = profile.rule_for(type, conventions);
  rule.is_forced = job.types.contains(to_lower(profile.name()));
  rule.takes_naive_time = rule.takes_any_boolean = wanted_type(job, profile.name()) != nullptr;
  return rule;
}

SourceColumn read_by_rule(const ReadJob& job, std::string name, const std::string& text,
                          const CellRule& rule) {
  SourceColumn column{std::move(name), to_duckdb(rule.type), text};
  const iceberg::Type* wanted = wanted_type(job, column.name);
  if (wanted != nullptr && wanted->is_nested()) column.type = to_duckdb(*wanted);
  if (rule.expects_nothing) {
    column.expression =
        fmt::format("CASE WHEN {} <> '' THEN error('The column was thought empty') ELSE {} END", text, text);
  } else if (rule.type.value_kind() != Value::Kind::kBytes) {
    std::vector<CellRule>& rules = rules_of(job.session.context());
    column.expression = fmt::format("{}({}, {})", kFunctionName, text, rules.size());
    rules.push_back(rule);
  } else if (column.type.id() != duckdb::LogicalTypeId::VARCHAR) {
    column.expression = fmt::format("CAST({} AS {})", text, column.type.ToString());
  }
  return column;
}

void forget_rules(duckdb::ClientContext& context) { rules_of(context).clear(); }

void check_cell(const ReadJob& job, const std::string& column, const CellRule& rule, std::string_view cell,
                const ingest::Place& place) {
  const bool is_null = cell.empty() || (!rule.is_text() && rule.is_null(ingest::trimmed(cell)));
  if (is_null) {
    const iceberg::Field* field = job.table_column(column);
    if (field == nullptr || !field->required) return;
    fail(ErrorKind::kInvalidInput, "{}: column {} is NOT NULL, but has no value", place.to_string(), column);
  }
  if (rule.is_text() || rule.read(cell)) return;
  const std::string type = to_duckdb(rule.type).ToString();
  CellRule forced = rule;
  forced.is_forced = true;
  const std::string way_out =
      forced.read(cell)
          ? fmt::format(
                "A leading zero, a mark, a time zone or last digits would be lost: --type {} allows that",
                quote_string(column + "=" + type))
      : rule.type.id >= TypeId::kDate && rule.type.id <= TypeId::kTimestampTzNs
          ? "Correct the line, read that text as NULL with --null, or give its spelling with --date-format"
          : "Correct the line, or read that text as NULL with --null";
  fail(ErrorKind::kInvalidInput, "{}: column {}: {} does not fit the type {}. {}", place.to_string(), column,
       ingest::show_cell(cell), type, way_out);
}

void note_columns_without_values(std::vector<std::string> names, std::vector<std::string>& notes) {
  if (names.empty()) return;
  std::ranges::sort(names);
  names.erase(std::ranges::unique(names).begin(), names.end());
  notes.push_back(
      fmt::format("These columns are text because they hold no value: {}. --type gives another type.",
                  fmt::join(names, ", ")));
}

void register_cell_reader(duckdb::ExtensionLoader& loader) {
  duckdb::ScalarFunction function(
      kFunctionName,
      duckdb::vector<duckdb::LogicalType>{duckdb::LogicalType::VARCHAR, duckdb::LogicalType::BIGINT},
      duckdb::LogicalType::ANY, read_vector, bind_rule);
  function.SetFallible();
  loader.RegisterFunction(function);
}

}  // namespace skipstone::sql
