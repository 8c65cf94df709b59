#include "base/text.h"
#include "sql/convert/types.h"
#include "sql/functions/explore/functions.h"
#include "sql/functions/explore/query_function.h"

namespace skipstone::sql {
namespace {

using duckdb::LogicalType;

constexpr double kDefaultSupport = 0.01;
constexpr size_t kMaxCrosstabColumns = 1000;

// One aggregate of the whole table gives a list, which becomes the rows.
std::string rows_of_one_pass(const std::string& list, const std::string& aggregates,
                             const TableQuery& query) {
  return fmt::format("SELECT unnest({}, recursive := true) FROM (SELECT {} FROM {})", list, aggregates,
                     query.table_sql());
}

std::string table_summary(const TableQuery& query) {
  std::string aggregates = "count(*) AS total";
  std::vector<std::string> rows;
  for (const iceberg::Field& field : query.schema().fields) {
    const LogicalType type = to_duckdb(field.type);
    const bool has_quartiles = type.IsNumeric() || type.IsTemporal();
    const auto take = [&](std::string_view function, bool applies,
                          std::string_view member = {}) -> std::string {
      if (!applies) return "NULL";
      const std::string alias = fmt::format("{}_{}", function, field.id);
      if (!aggregates.ends_with(alias))
        aggregates += fmt::format(", {}({}) AS {}", function, quote_identifier(field.name), alias);
      return alias + std::string(member);
    };
    const std::string count = take("count", true);
    const std::string min = take("min", !field.type.is_nested());
    const std::string max = take("max", !field.type.is_nested());
    const auto described = [&](bool applies, std::string_view member) {
      return take("skipstone_describe", applies, member);
    };
    rows.push_back(fmt::format(
        "{{'column_name': {}, 'column_type': {}, 'count': {}, 'null_count': total - {}, 'mean': {}::DOUBLE, "
        "'stddev': {}::DOUBLE, 'min': {}::VARCHAR, 'q25': {}::VARCHAR, 'q50': {}::VARCHAR, "
        "'q75': {}::VARCHAR, 'max': {}::VARCHAR}}",
        text_sql(field.name), text_sql(type.ToString()), count, count, described(type.IsNumeric(), ".mean"),
        described(type.IsNumeric(), ".stddev"), min, described(has_quartiles, ".q25"),
        described(has_quartiles, ".q50"), described(has_quartiles, ".q75"), max));
  }
  return rows_of_one_pass(fmt::format("[{}]", fmt::join(rows, ", ")), aggregates, query);
}

std::string freq_items(const TableQuery& query) {
  const auto support = query.argument(2).GetValue<double>();
  if (std::isnan(support) || support < kLeastSupport || support > 1)
    fail(ErrorKind::kInvalidInput, "The support must be a share of the rows from {} to 1, not {}",
         kLeastSupport, support);
  std::vector<std::string> aggregates;
  std::vector<std::string> lists;
  for (const duckdb::Value& name : duckdb::ListValue::GetChildren(query.argument(1))) {
    const iceberg::Field& field = query.column(name);
    aggregates.push_back(fmt::format("skipstone_frequent({}::VARCHAR, '{}'::DOUBLE) AS items_{}",
                                     quote_identifier(field.name), support, lists.size()));
    lists.push_back(fmt::format("[{{'column_name': {}, 'found': found}} FOR found IN items_{}]",
                                text_sql(field.name), lists.size()));
  }
  if (lists.empty()) fail(ErrorKind::kInvalidInput, "freq_items needs at least one column");
  return rows_of_one_pass(fmt::format("flatten([{}])", fmt::join(lists, ", ")),
                          fmt::to_string(fmt::join(aggregates, ", ")), query);
}

std::string crosstab(const TableQuery& query) {
  const iceberg::Field& down = query.column(query.argument(1));
  const iceberg::Field& across = query.column(query.argument(2));
  if (across.type.is_nested())
    fail(ErrorKind::kInvalidInput, "The values of {}, a {}, cannot name columns", across.name,
         across.type.to_string());
  std::string columns = fmt::format("coalesce(pairs.down::VARCHAR, 'null') AS {}",
                                    quote_identifier(down.name + "_" + across.name));
  for (const auto& [value, rows] : query.count_values(across, kMaxCrosstabColumns)) {
    std::string label = value.is_null() ? "null" : query.text_of(to_duckdb(value, across.type));
    const std::string test =
        value.is_null() ? "IS NULL"
                        : fmt::format("= {}::{}", text_sql(label), to_duckdb(across.type).ToString());
    std::ranges::replace(label, '\0', ' ');
    columns += fmt::format(", sum(CASE WHEN pairs.across {} THEN pairs.total ELSE 0 END)::BIGINT AS {}", test,
                           quote_identifier(label.empty() ? "(empty)" : label));
  }
  return fmt::format(
      "SELECT {} FROM (SELECT {}, {}, count(*) FROM {} GROUP BY 1, 2) pairs(down, across, total) "
      "GROUP BY pairs.down ORDER BY pairs.down",
      columns, quote_identifier(down.name), quote_identifier(across.name), query.table_sql());
}

}  // namespace

void register_summaries(duckdb::ExtensionLoader& loader) {
  const LogicalType text = LogicalType::VARCHAR;
  loader.RegisterFunction(query_function<table_summary>("table_summary", {text}));
  loader.RegisterFunction(query_function<crosstab>("crosstab", {text, text, text}));
  auto frequent = query_function<freq_items>("freq_items", {text, LogicalType::LIST(text)});
  frequent.GetSignature().AddParameter("support", LogicalType::DOUBLE,
                                       duckdb::Value::DOUBLE(kDefaultSupport));
  loader.RegisterFunction(frequent);
}

}  // namespace skipstone::sql
