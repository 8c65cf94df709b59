#include <arrow/api.h>
#include <fmt/format.h>

#include "base/text.h"
#include "cli/command.h"
#include "cli/context.h"

namespace skipstone::cli {
namespace {

// Column names come from other people's files, and must not steer the terminal.
std::string printable(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char byte) { return std::iscntrl(byte) != 0 && byte != '\n'; }, '?');
  return text;
}

// The one row of layout_advice(), in words.
std::string in_words(const arrow::RecordBatch& advice) {
  const auto text = [&](const std::string& column) {
    return static_cast<const arrow::StringArray&>(*advice.GetColumnByName(column)).GetString(0);
  };
  const auto percent = [&](const std::string& column) {
    return text(column).empty() ? "-" : fmt::format("{:.1f}%", 100 * std::stod(text(column)));
  };
  std::string words = fmt::format("Layout: {}\n", text("layout").empty() ? "none to advise" : text("layout"));
  if (!text("by_files_now").empty()) {
    words += fmt::format("\n{:<30}{:>8}{:>12}\n", "Share of rows a query reads", "now", "afterwards");
    for (const auto& [level, column] :
         {std::pair("files", "by_files"), {"row groups", "by_row_groups"}, {"pages", "by_pages"}}) {
      words += fmt::format("  skipping {:<19}{:>8}{:>12}\n", level, percent(column + std::string("_now")),
                           percent(column + std::string("_after")));
    }
  }
  if (!text("note").empty()) words += fmt::format("\n{}\n", text("note"));
  if (!text("command").empty()) {
    words += fmt::format("\nTo get this layout, which rewrites {}, run:\n\n{}\n",
                         format_byte_size(std::stoll(text("bytes_to_rewrite"))), text("command"));
  }
  return printable(std::move(words));
}

class Advise final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.add({.name = "TARGET",
                   .help = "A table, an Iceberg table's folder or metadata file, or Parquet files",
                   .required = true},
                  target_);
    arguments.add(
        {"--workload", "The queries, as SQL or JSON lines. Without it, those that have run here", "FILE"},
        workload_);
  }

  void run(Context& context) override {
    context.options().read_only = true;
    const std::string statement = fmt::format("FROM layout_advice({}, workload => {})", quote_string(target_),
                                              workload_.empty() ? "NULL" : quote_string(workload_));
    if (context.format() == OutputFormat::kTable) {
      print_text(in_words(*context.execute(statement).next(ValueFormat::kText)));
    } else {
      context.run(statement);
    }
  }

 private:
  std::string target_;
  std::string workload_;
};

const Registration<Advise> registration(
    {.name = "advise",
     .summary = "Say which layout suits some queries, and how much less they would read. Writes nothing",
     .examples = {"skipstone advise flights", "skipstone advise lake/flights --workload queries.sql",
                  "skipstone advise sales/metadata/v7.metadata.json --workload history.jsonl"}});

}  // namespace
}  // namespace skipstone::cli
