#include "cli/argument_text.h"
#include "cli/command.h"
#include "cli/context.h"
#include "cli/names.h"
#include "ingest/columns.h"

namespace skipstone::cli {
namespace {

// An option may be repeated, or hold several names with commas between.
std::vector<std::string> names_in(const std::vector<std::string>& values) {
  std::vector<std::string> names;
  for (const std::string& value : values)
    std::ranges::move(ingest::parse_names(value, ','), std::back_inserter(names));
  return names;
}

class Fetch final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.add({.name = "TABLE", .help = "The table, which is created if need be", .required = true},
                  table_);
    arguments.add({"--source", "postgresql://user@host/db, mysql://user@host/db or sqlite:path", "URL", true},
                  source_);
    arguments.add({"--source-table", "A table or view, as in orders or sales.orders", "NAME", true},
                  source_table_);
    arguments.add({"--cursor", "A column that grows: each run takes the rows past its last value", "COL"},
                  cursor_);
    arguments.add(
        {"--start-after", "The cursor's value to start past, once for each of its columns", "VALUE"},
        start_after_);
    arguments.add({"--key", "A column that identifies a row, so that changed rows are updated", "COL"},
                  keys_);
    arguments.add({"--lookback", "Read this far behind the last value again, as in 10m or 1000", "SPAN"},
                  lookback_);
    arguments.add({"--delete-missing", "Delete the rows whose keys the source no longer has"},
                  delete_missing_);
    arguments.add({"--replace", "Replace all the table's rows, and its watermark"}, replace_);
    arguments.add({"--source-moved", "Keep the watermark, though the source has a new address or name"},
                  source_moved_);
    arguments.add({"--column", "Fetch only these columns", "COL"}, columns_);
    arguments.add({"--where", "Fetch only the rows that pass this, in the source's SQL", "CONDITION"},
                  filter_);
    arguments.add({"--type", "A column's SQL type, in place of the source's", "COLUMN=TYPE"}, types_);
    arguments.add({"--add-columns", "Add the source's new columns, and widen those that it widened"},
                  add_columns_);
    arguments.add({"--partition-by", "Partition a new table, as in 'region, day(ts)'", "SPEC"},
                  partition_by_);
    arguments.add({"--property", "A property of a new table", "KEY=VALUE"}, properties_);
    arguments.add({"--page-by", "Split the rows by this column, in place of the primary key", "COL"},
                  page_by_);
    arguments.add({"--page-rows", "About how many rows a page has (500000)", "N"}, page_rows_);
    arguments.add({"--connections", "How many pages are read at once (4)", "N"}, connections_);
    arguments.add({"--dry-run", "Print the pages' queries, and fetch nothing"}, dry_run_);
  }

  void run(Context& context) override {
    if (!lookback_.empty() && (keys_.empty() || cursor_.empty()))
      throw UsageError("--lookback needs --cursor and --key");
    if (delete_missing_ && keys_.empty()) throw UsageError("--delete-missing needs --key");
    if (!start_after_.empty() && cursor_.empty()) throw UsageError("--start-after needs --cursor");
    const std::string call =
        Call("fetch_table", {sql_name(table_)})
            .add_parameter("source")  // an error may quote the statement, but never a parameter
            .add("source_table", source_table_)
            .add("cursor", names_in(cursor_))
            .add("start_after", start_after_)
            .add("keys", names_in(keys_))
            .add("lookback", lookback_)
            .add("delete_missing", delete_missing_)
            .add("replace", replace_)
            .add("source_moved", source_moved_)
            .add("columns", names_in(columns_))
            .add("filter", filter_)
            .add("types", pairs_of(types_, "--type"))
            .add("add_columns", add_columns_)
            .add("partition_by", partition_by_)
            .add("properties", pairs_of(properties_, "--property"))
            .add("page_by", page_by_)
            .add("page_rows", number_of(page_rows_, "--page-rows"))
            .add("connections", number_of(connections_, "--connections"))
            .add("dry_run", dry_run_)
            .sql();
    std::optional<Result> result;
    context.watch([&] { result = context.warehouse().run(call, {source_}); });
    print_result(*result, context.format());
  }

 private:
  std::string table_;
  std::string source_;
  std::string source_table_;
  std::string lookback_;
  std::string filter_;
  std::string partition_by_;
  std::string page_by_;
  std::string page_rows_;
  std::string connections_;
  std::vector<std::string> cursor_;
  std::vector<std::string> start_after_;
  std::vector<std::string> keys_;
  std::vector<std::string> columns_;
  std::vector<std::string> types_;
  std::vector<std::string> properties_;
  bool delete_missing_ = false;
  bool replace_ = false;
  bool source_moved_ = false;
  bool add_columns_ = false;
  bool dry_run_ = false;
};

const Registration<Fetch> registration(
    {.name = "fetch",
     .summary = "Copy a table of PostgreSQL, MySQL or SQLite, then its changes",
     .examples = {
         "skipstone fetch events --source postgresql://app@db/shop --source-table events --cursor id",
         "skipstone fetch orders --source mysql://app@db/shop --source-table orders --cursor updated_at "
         "--key id --lookback 10m",
         "skipstone fetch regions --source sqlite:shop.db --source-table regions --replace"}});

}  // namespace
}  // namespace skipstone::cli
