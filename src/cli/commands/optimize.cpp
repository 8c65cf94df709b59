#include "cli/command.h"
#include "cli/context.h"
#include "cli/names.h"

namespace skipstone::cli {
namespace {

class Optimize final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.add({.name = "TABLE", .help = "The table", .required = true}, request_.table);
    std::vector<std::string> layouts;
    const auto add_layout = [&](Argument argument, auto& value) {
      argument.excludes = layouts;
      arguments.add(argument, value);
      layouts.push_back(argument.name);
    };
    add_layout({"--sort", "Sort by these columns, such as \"day, id DESC\"", "COLS"}, request_.sort);
    add_layout({"--zorder", "Cluster these columns along a Z-order curve", "COLS"}, request_.zorder);
    add_layout({"--hilbert", "Cluster these columns along a Hilbert curve", "COLS"}, request_.hilbert);
    add_layout({"--workload", "Learn a layout from the queries in this file", "FILE"}, request_.workload);
    add_layout({"--recorded-workload", "Learn a layout from the queries that have run here"},
               request_.recorded_workload);
    arguments.add({"--where", "Rewrite only the files that may hold such rows", "CONDITION"}, request_.where);
    arguments.add({"--dry-run", "Say what would be done, and write nothing"}, dry_run_);
  }

  void run(Context& context) override {
    if (!request_.where.empty())
      as_usage([&] { return dialect::sql_fragment(request_.where, "a condition"); }, "--where");
    if (dry_run_) request_.options["dry_run"] = "true";
    context.run(as_usage([&] { return dialect::optimize_statement(request_); }));
  }

 private:
  dialect::OptimizeRequest request_;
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
