// Carrying skipstone::Error through DuckDB, which keeps only the text of an exception that is not its own.
//
// Wrap the body of each function that DuckDB calls in guarded(). An error that escapes without it keeps its
// message, but reaches the user as kInvalidInput.
#pragma once

#include <duckdb/common/error_data.hpp>
#include <utility>

#include "base/error.h"

namespace skipstone::sql {

[[noreturn]] void throw_for_duckdb(const Error& error);

template <typename Work>
decltype(auto) guarded(Work&& work) {
  try {
    return std::forward<Work>(work)();
  } catch (const Error& error) {
    throw_for_duckdb(error);
  }
}

// Ours as it was thrown; DuckDB's own with the nearest kind.
Error to_error(const duckdb::ErrorData& error);

}  // namespace skipstone::sql
