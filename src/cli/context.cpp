#include "cli/context.h"

#include <algorithm>

#include "base/error.h"
#include "cli/terminal.h"

namespace skipstone::cli {

Warehouse& Context::warehouse() {
  if (!warehouse_) warehouse_.emplace(options_);
  return *warehouse_;
}

void Context::run(std::string_view script) {
  const SignalScope signals;
  warehouse();  // a failure to open it is no statement's
  const auto statements = split_statements(script);
  size_t position = 0;
  for (const auto& statement : statements) {
    position = std::min(script.find(statement, position), script.size());
    try {
      throw_if_interrupted();
      Result result = execute(statement);
      print_result(result, format_);
    } catch (const Error& error) {
      if (statements.size() == 1) throw;
      fail(error.kind(), "statement {} of {}, on line {}: {}", &statement - statements.data() + 1,
           statements.size(), std::ranges::count(script.substr(0, position), '\n') + 1, error.what());
    }
    position += statement.size();
  }
}

Result Context::execute(std::string_view statement) {
  const Watcher watcher(warehouse());
  return warehouse().run(statement);
}

void Context::watch(const std::function<void()>& work) {
  const Watcher watcher(warehouse());
  work();
}

}  // namespace skipstone::cli
