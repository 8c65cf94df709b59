// Arguments made fit to stand in a statement, where a failure is wrong usage.
#pragma once

#include "cli/command.h"
#include "dialect/spelling.h"
#include "skipstone/error.h"

namespace skipstone::cli {

// `option` opens the message, if it is given.
template <typename Spell>
std::string as_usage(const Spell& spell, const std::string& option = {}) {
  try {
    return spell();
  } catch (const Error& error) {
    throw UsageError((option.empty() ? "" : option + ": ") + error.what());
  }
}

inline std::string sql_name(std::string_view name) {
  return as_usage([&] { return dialect::sql_name(name); });
}

}  // namespace skipstone::cli
