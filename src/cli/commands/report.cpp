#include <fmt/format.h>

#include <fstream>
#include <system_error>

#include "api/session_of.h"
#include "base/error.h"
#include "cli/command.h"
#include "cli/context.h"
#include "cli/names.h"
#include "cli/report/page.h"
#include "io/location.h"
#include "layout/layout.h"
#include "sql/context.h"
#include "sql/functions/workload/read_workload.h"
#include "sql/functions/workload/recording.h"

namespace skipstone::cli {
namespace {

void save(const std::string& path, const std::string& page) {
  std::ofstream file(path, std::ios::binary);
  if (!(file << page << std::flush)) {
    fail(ErrorKind::kIo, "Cannot write {}: {}", path, std::generic_category().message(errno));
  }
}

// A name may be in double quotes, for the sake of a comma in it.
std::vector<std::string> column_pair(const std::string& list) {
  std::vector<std::string> names = dialect::split_unquoted(list, ',');
  if (names.size() != 2) throw UsageError("--columns takes two columns, such as date,origin");
  for (std::string& name : names) {
    if (name.size() > 2 && name.starts_with('"') && name.ends_with('"'))
      name = name.substr(1, name.size() - 2);
  }
  return names;
}

class Report final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.add({.name = "TABLE", .help = "The table", .required = true}, table_);
    arguments.add({"-o,--output", "The page to write", "FILE", true}, output_);
    arguments.add({"--columns", "The pair of columns that the chart opens on", "A,B"}, columns_);
    arguments.add({"--workload", "The queries to measure. Without it, those that have run here", "FILE"},
                  workload_);
  }

  void run(Context& context) override {
    ReportRequest request;
    if (!columns_.empty()) request.columns = column_pair(columns_);
    const std::string name = sql_name(table_);
    context.options().read_only = true;
    std::string page;
    context.watch([&] {
      session_of(context.warehouse()).run([&](duckdb::ClientContext& client) {
        const table::TablePtr table = sql::read_table(client, name);
        request.title = sql::display_name(table->name());
        find_workload(client, table, context.options(), request);
        page = report_page(*table, request, sql::resources_of(client));
      });
    });
    save(output_, page);
  }

 private:
  void find_workload(duckdb::ClientContext& client, const table::TablePtr& table, const Options& options,
                     ReportRequest& request) const {
    if (!workload_.empty()) {
      sql::ReadWorkload read = sql::read_workload(client, workload_, table);
      request.workload = std::move(read.queries);
      request.workload_source = fmt::format("the queries in {}", io::file_name_of(workload_));
      // Not on the page, since it may quote the queries.
      if (options.on_notice) options.on_notice(read.note);
      return;
    }
    request.workload = sql::recorded_workload(client, *table);
    request.workload_source = "the recorded queries";
    if (!request.workload.empty()) return;
    if (auto kept =
            layout::LayoutSpec::from_text(table->property(layout::kLayoutProperty), table->schema())) {
      request.workload = std::move(kept->workload);
      request.workload_source = "the queries that the layout was learned from";
    }
  }

  std::string table_;
  std::string output_;
  std::string columns_;
  std::string workload_;
};

const Registration<Report> registration(
    {.name = "report",
     .summary = "Draw how a table is clustered, and what its queries read, on one HTML page",
     .examples = {"skipstone report flights -o flights.html",
                  "skipstone report flights -o flights.html --columns date,origin --workload queries.sql"}});

}  // namespace
}  // namespace skipstone::cli
