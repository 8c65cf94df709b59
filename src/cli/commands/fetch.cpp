#include <algorithm>

#include "cli/command.h"
#include "cli/context.h"
#include "cli/option_values.h"
#include "skipstone/front_end.h"

namespace skipstone::cli {
namespace {

// An option may be repeated, or hold several names with commas between.
std::vector<std::string> names_in(const std::vector<std::string>& values) {
  std::vector<std::string> names;
  for (const std::string& value : values)
    std::ranges::move(front_end::parse_names(value), std::back_inserter(names));
  return names;
}

class Fetch final : public Command {
 public:
  void declare(Arguments& arguments) override {
    destination_.declare(arguments);
    arguments.add({"--source", "postgresql://user@host/db, mysql://user@host/db or sqlite:path", "URL", true},
                  request_.source);
    arguments.add({"--source-table", "A table or view, as in orders or sales.orders", "NAME", true},
                  request_.source_table);
    arguments.add({"--cursor", "A column that grows: each run then takes only what has changed", "COL"},
                  request_.cursor);
    arguments.add(
        {"--start-after", "The cursor's value to start past, once for each of its columns", "VALUE"},
        request_.start_after);
    arguments.add({"--key", "A column that identifies a row, in place of the source's primary key", "COL"},
                  request_.keys);
    arguments.add({"--lookback", "Read this far behind the last value again, as in 10m or 1000", "SPAN"},
                  request_.lookback);
    arguments.add({"--append-only",
                   "Vouch that the source's rows never change, and are committed in the cursor's order"},
                  request_.append_only);
    arguments.add({"--delete-missing", "Delete the rows whose keys the source no longer has"},
                  request_.delete_missing);
    arguments.add({"--replace", "Replace all the table's rows, and its watermark"}, request_.replace);
    arguments.add({"--source-moved", "Keep the watermark, though the source has a new address or name"},
                  request_.source_moved);
    arguments.add({"--column", "Fetch only these columns", "COL"}, request_.columns);
    arguments.add({"--where", "Fetch only the rows that pass this, in the source's SQL", "CONDITION"},
                  request_.where);
    arguments.add({"--page-by", "Split the rows by this column, in place of the primary key", "COL"},
                  request_.page_by);
    arguments.add({"--page-rows", "About how many rows a page has (500000)", "N"}, page_rows_);
    arguments.add({"--connections", "How many pages are read at once (4)", "N"}, connections_);
    arguments.add({"--dry-run", "Print the pages' queries, and fetch nothing"}, request_.dry_run);
  }

  void run(Context& context) override {
    if (request_.cursor.empty()) {
      if (!request_.lookback.empty()) throw UsageError("--lookback needs --cursor");
      if (!request_.start_after.empty()) throw UsageError("--start-after needs --cursor");
    }
    request_.into = destination_.get();
    for (auto* names : {&request_.cursor, &request_.keys, &request_.columns}) *names = names_in(*names);
    request_.page_rows = number_of(page_rows_, "--page-rows");
    request_.connections = number_of(connections_, "--connections");
    context.print(context.watch([&](Connection& connection) { return connection.fetch(request_); }).rows);
  }

 private:
  FetchRequest request_;
  DestinationOptions destination_;
  std::string page_rows_;
  std::string connections_;
};

const Registration<Fetch> registration(
    {.name = "fetch",
     .summary = "Copy a table of PostgreSQL, MySQL or SQLite, then its changes",
     .examples = {
         "skipstone fetch events --source postgresql://app@db/shop --source-table events --cursor id",
         "skipstone fetch orders --source mysql://app@db/shop --source-table orders --cursor updated_at "
         "--lookback 10m",
         "skipstone fetch regions --source sqlite:shop.db --source-table regions --replace"}});

}  // namespace
}  // namespace skipstone::cli
