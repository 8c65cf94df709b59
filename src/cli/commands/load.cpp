#include "ingest/load/load.h"

#include <arrow/util/utf8.h>
#include <unistd.h>

#include "api/session_of.h"
#include "base/error.h"
#include "cli/argument_text.h"
#include "cli/command.h"
#include "cli/context.h"
#include "cli/names.h"
#include "ingest/text/spelling.h"

namespace skipstone::cli {
namespace {

using ingest::LoadReport;

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

// DuckDB has several names for some options.
std::string usual_name(const std::string& option) {
  static const std::map<std::string, std::string> kUsual = {{"sep", "delim"},
                                                            {"delimiter", "delim"},
                                                            {"column_names", "names"},
                                                            {"maximum_line_size", "max_line_size"},
                                                            {"date_format", "dateformat"},
                                                            {"timestamp_format", "timestampformat"}};
  const auto found = kUsual.find(to_lower(option));
  return found == kUsual.end() ? to_lower(option) : found->second;
}

class Load : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.add({.name = "TABLE", .help = "The table, which is created if need be", .required = true},
                  request_.table);
    arguments.add({.name = "PATH", .help = "Files, folders or quoted patterns; - or none for standard input"},
                  request_.paths);
    arguments.add({"--partition-by", "Partition a new table, as in 'region, day(ts)'", "SPEC"},
                  request_.partition_by);
    arguments.add({"--property", "A property of a new table", "KEY=VALUE"}, properties_);
    arguments.add({"--type", "A column's SQL type, in place of the one found", "COLUMN=TYPE"}, types_);
    arguments.add({"--add-columns", "Add the columns that the table lacks"}, request_.add_columns);
    arguments.add({"--commit-id", "Load nothing if this id was committed before", "ID"}, request_.commit_id);
    arguments.add({"--commit-every",
                   "Follow standard input, committing this often, as in 10s",
                   "TIME",
                   false,
                   {"--commit-id"}},
                  interval_);
    arguments.add({"--in-place",
                   "Adopt Parquet files where they lie, copying nothing",
                   "",
                   false,
                   {"--commit-id", "--commit-every"}},
                  in_place_);
    arguments.add({"--input-format", "csv, tsv, jsonl or parquet, when the names do not tell", "FORMAT"},
                  format_);
    arguments.add({"--delimiter", "The character between cells", "CHAR"}, shorthands_["delim"]);
    arguments.add({"--header", "The first row holds the column names"}, header_);
    arguments.add({"--no-header", "The first row is data", "", false, {"--header"}}, no_header_);
    arguments.add({"--skip", "The number of lines above the header", "N"}, shorthands_["skip"]);
    arguments.add({"--skip-footer", "The number of rows to leave out at the end", "N"}, skip_footer_);
    arguments.add({"--null", "Text that stands for NULL", "TEXT"}, request_.null_texts);
    arguments.add({"--decimal-separator", "The mark that starts a fraction: . or ,", "CHAR"},
                  shorthands_["decimal_separator"]);
    arguments.add({"--date-order", "day-first or month-first, for dates like 01/02/2024", "ORDER"},
                  date_order_);
    arguments.add({"--date-format", "How dates are spelled, as in %d.%m.%y", "FORMAT"},
                  shorthands_["dateformat"]);
    arguments.add({"--encoding", "The text's encoding, if it is not UTF-8", "NAME"}, shorthands_["encoding"]);
    arguments.add({"--option", "Any option of DuckDB's read_csv, read_json or read_parquet", "NAME=VALUE"},
                  options_);
  }

  void run(Context& context) override {
    finish_request();
    if (in_place_) {
      adopt(context);
      return;
    }
    sql::Session& session = session_of(context.warehouse());
    if (interval_.empty()) {
      LoadReport report;
      context.watch([&] { report = ingest::load(session, request_); });
      print(context, report);
      return;
    }
    if (request_.paths != std::vector<std::string>{"-"} || request_.skip_footer > 0) {
      throw UsageError("--commit-every reads standard input alone, and to its end");
    }
    const std::chrono::milliseconds interval = parse_interval();
    context.watch([&] {
      ingest::load_stream(session, request_, interval,
                          [&](const LoadReport& report) { print(context, report); });
    });
  }

 private:
  std::chrono::milliseconds parse_interval() const {
    try {
      return std::chrono::duration_cast<std::chrono::milliseconds>(ingest::parse_duration(interval_));
    } catch (const Error& error) {
      throw UsageError(fmt::format("--commit-every: {}", error.what()));
    }
  }

  void finish_request() {
    if (request_.paths.empty() && isatty(STDIN_FILENO) != 0)
      throw UsageError("Name a file to load, or pipe one in");
    if (request_.paths.empty()) request_.paths = {"-"};
    arrow::util::InitializeUTF8();
    if (!arrow::util::ValidateUTF8(request_.commit_id)) throw UsageError("--commit-id must be UTF-8 text");
    request_.table = sql_name(request_.table);
    request_.properties = pairs_of(properties_, "--property");
    request_.types = pairs_of(types_, "--type");
    for (const auto& [name, value] : pairs_of(options_, "--option")) {
      if (usual_name(name) == "nullstr" && !value.starts_with('[')) {
        request_.null_texts.push_back(value);
      } else {
        request_.reader_options[usual_name(name)] = value;
      }
    }
    for (const auto& [name, value] : shorthands_) {
      if (!value.empty()) request_.reader_options[name] = value;
    }
    if (header_ || no_header_) request_.reader_options["header"] = header_ ? "true" : "false";
    request_.skip_footer = number_of(skip_footer_, "--skip-footer").value_or(0);
    if (date_order_ == "day-first") {
      request_.date_order = ingest::DateOrder::kDayFirst;
    } else if (date_order_ == "month-first") {
      request_.date_order = ingest::DateOrder::kMonthFirst;
    } else if (!date_order_.empty()) {
      throw UsageError("--date-order takes day-first or month-first");
    }
    if (format_.empty()) return;
    using enum ingest::FileFormat;
    const std::map<std::string, ingest::FileFormat> formats = {
        {"csv", kCsv}, {"tsv", kCsv}, {"json", kJson}, {"jsonl", kJson}, {"parquet", kParquet}};
    if (!formats.contains(format_)) throw UsageError("--input-format takes csv, tsv, jsonl or parquet");
    request_.format = formats.at(format_);
    if (format_ == "tsv") request_.reader_options.emplace("delim", "\t");
  }

  void adopt(Context& context) const {
    if (request_.paths.size() != 1 || request_.paths.front() == "-")
      throw UsageError("--in-place takes one folder or file");
    if (!request_.reader_options.empty())
      throw UsageError("--in-place parses no rows, so it takes no options for reading them");
    context.run(Call("add_files", {request_.table, request_.paths.front()})
                    .add("partition_by", request_.partition_by)
                    .add("types", request_.types)
                    .add("properties", request_.properties)
                    .add("add_columns", request_.add_columns)
                    .sql());
  }

  void print(Context& context, const LoadReport& report) const {
    for (const std::string& note : report.notes) {
      if (context.options().on_notice) context.options().on_notice(note);
    }
    if (context.format() == OutputFormat::kTable) {
      print_text(describe(report));
      return;
    }
    static constexpr std::array<std::string_view, 3> kActions = {"created", "appended", "skipped"};
    std::vector<std::string> columns;
    columns.reserve(report.new_columns.size());
    for (const Column& column : report.new_columns) columns.push_back(column.name + " " + column.type);
    Result row = context.warehouse().run(
        R"(SELECT ? AS "table", ? AS action, ? AS files, ? AS "rows", ? AS new_columns)",
        {report.table, std::string(kActions[static_cast<size_t>(report.action)]), report.files, report.rows,
         fmt::to_string(fmt::join(columns, ", "))});
    print_result(row, context.format());
  }

  std::string describe(const LoadReport& report) const {
    if (report.action == LoadReport::Action::kSkipped) {
      return fmt::format("Loaded nothing: {} already has commit {}.\n", report.table, request_.commit_id);
    }
    const std::string amount = fmt::format(
        "{} from {}", counted(report.rows, "row"),
        request_.paths == std::vector<std::string>{"-"} ? "standard input" : counted(report.files, "file"));
    std::string text = report.action == LoadReport::Action::kCreated
                           ? fmt::format("Created {} with {}. Its columns:\n", report.table, amount)
                           : fmt::format("Appended {} to {}.{}\n", amount, report.table,
                                         report.new_columns.empty() ? "" : " New columns:");
    size_t width = 0;
    for (const Column& column : report.new_columns) width = std::max(width, column.name.size());
    for (const Column& column : report.new_columns)
      text += fmt::format("  {:{}}  {}\n", column.name, width, column.type);
    return text;
  }

  ingest::LoadRequest request_;
  std::vector<std::string> properties_;
  std::vector<std::string> types_;
  std::vector<std::string> options_;
  std::map<std::string, std::string> shorthands_;  // by the name of DuckDB's option
  std::string interval_;
  std::string format_;
  std::string skip_footer_;
  std::string date_order_;
  bool in_place_ = false;
  bool header_ = false;
  bool no_header_ = false;
};

const Registration<Load> registration(
    {.name = "load",
     .summary = "Load CSV, JSON lines or Parquet into a table",
     .examples = {"skipstone load flights flights.csv.gz",
                  "skipstone load events 'logs/*.jsonl' --partition-by 'day(ts)'",
                  "skipstone load sales lake/sales --in-place",
                  "tail -f clicks.jsonl | skipstone load clicks --commit-every 10s"}});

}  // namespace
}  // namespace skipstone::cli
