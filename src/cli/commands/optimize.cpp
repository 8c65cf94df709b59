#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.h"
#include "cli/command.h"
#include "cli/context.h"
#include "cli/names.h"
#include "sql/statements/token_reader.h"

namespace skipstone::cli {
namespace {

// A name, then perhaps ASC or DESC, and NULLS FIRST or NULLS LAST.
std::string sql_key(std::string_view key) {
  std::string order;
  for (const std::string_view words : {" nulls first", " nulls last", " asc", " desc"}) {
    if (!to_lower(key).ends_with(words)) continue;
    order.insert(0, words);
    key.remove_suffix(words.size());
  }
  return sql_name(key) + order;
}

std::string sql_keys(std::string_view list) {
  auto keys = split_unquoted(list, ',');
  std::ranges::transform(keys, keys.begin(), sql_key);
  return fmt::format("({})", fmt::join(keys, ", "));
}

// Refuses text that would run on into the rest of the statement.
std::string sql_condition(std::string_view text) {
  try {
    sql::syntax::TokenReader reader(text);
    const auto condition = reader.fragment("a condition");
    if (reader.peek().kind != sql::Token::Kind::kEnd) reader.expected("the end of the condition");
    return fmt::format("({})", condition.text);
  } catch (const Error& error) {
    throw UsageError(fmt::format("--where: {}", error.what()));
  }
}

class Optimize final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.add({.name = "TABLE", .help = "The table", .required = true}, table_);
    std::vector<std::string> layouts;
    const auto add_layout = [&](Argument argument, auto& value) {
      argument.excludes = layouts;
      arguments.add(argument, value);
      layouts.push_back(argument.name);
    };
    add_layout({"--sort", "Sort by these columns, such as \"day, id DESC\"", "COLS"}, sort_);
    add_layout({"--zorder", "Cluster these columns along a Z-order curve", "COLS"}, zorder_);
    add_layout({"--hilbert", "Cluster these columns along a Hilbert curve", "COLS"}, hilbert_);
    add_layout({"--workload", "Learn a layout from the queries in this file", "FILE"}, workload_);
    add_layout({"--recorded-workload", "Learn a layout from the queries that have run here"}, recorded_);
    arguments.add({"--where", "Rewrite only the files that may hold such rows", "CONDITION"}, where_);
    arguments.add({"--dry-run", "Say what would be done, and write nothing"}, dry_run_);
  }

  void run(Context& context) override {
    std::string statement = "OPTIMIZE " + sql_name(table_);
    if (!where_.empty()) statement += " WHERE " + sql_condition(where_);
    if (!sort_.empty()) statement += " SORT BY " + sql_keys(sort_);
    if (!zorder_.empty()) statement += " ZORDER BY " + sql_keys(zorder_);
    if (!hilbert_.empty()) statement += " HILBERT BY " + sql_keys(hilbert_);
    if (!workload_.empty()) statement += " FOR WORKLOAD " + quote_string(workload_);
    if (recorded_) statement += " FOR WORKLOAD";
    if (dry_run_) statement += " WITH (dry_run = true)";
    context.run(statement);
  }

 private:
  std::string table_;
  std::string sort_;
  std::string zorder_;
  std::string hilbert_;
  std::string workload_;
  std::string where_;
  bool recorded_ = false;
  bool dry_run_ = false;
};

const Registration<Optimize> registration(
    {.name = "optimize",
     .summary = "Cluster a table. With no layout named, continue its last one, or compact small files",
     .examples = {"skipstone optimize flights --recorded-workload",
                  "skipstone optimize flights --workload queries.sql --dry-run",
                  "skipstone optimize flights --hilbert date,origin,destination",
                  "skipstone optimize flights --sort \"date DESC\" --where \"date >= '2001-06-01'\"",
                  "skipstone optimize flights"}});

}  // namespace
}  // namespace skipstone::cli
