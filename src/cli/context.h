// What a running command works with: the warehouse that the global options name, and the terminal.
#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "cli/output.h"
#include "skipstone/warehouse.h"

namespace skipstone::cli {

class Context {
 public:
  Context(Options options, OutputFormat format) : options_(std::move(options)), format_(format) {}

  // May be changed until the warehouse is opened.
  Options& options() { return options_; }
  OutputFormat format() const { return format_; }
  void set_format(OutputFormat format) { format_ = format; }
  // Opened on first use.
  Warehouse& warehouse();

  // Runs the statements in order, until one fails, and prints what each returns.
  void run(std::string_view script);
  // Runs one statement and prints nothing but its progress.
  Result execute(std::string_view statement);
  // Calls `work`. Meanwhile a terminal shows the warehouse's progress, and Ctrl-C or SIGTERM interrupts it.
  void watch(const std::function<void()>& work);

 private:
  Options options_;
  OutputFormat format_;
  std::optional<Warehouse> warehouse_;
};

}  // namespace skipstone::cli
