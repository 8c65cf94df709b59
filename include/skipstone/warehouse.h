// One connection to a warehouse of Iceberg tables: run SQL, get Arrow. Failures are thrown as
// skipstone::Error.
//
// One thread at a time runs statements; interrupt() and progress() may be called from any other. Several
// Warehouse objects, in any number of processes, may share a warehouse. An open transaction is rolled back
// on destruction.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "skipstone/error.h"
#include "skipstone/options.h"
#include "skipstone/result.h"
#include "skipstone/script.h"

namespace skipstone {

namespace sql {
class Session;
}

// The value of a `?` or `$1`. A string is cast to the type that its place calls for, as a literal is.
using Parameter = std::variant<std::nullptr_t, bool, int64_t, double, std::string>;

struct ProgressState {
  std::string phase;  // empty when nothing is under way
  int64_t done = 0;
  int64_t total = 0;  // 0 when unknown
};

class Warehouse {
 public:
  explicit Warehouse(Options options = {});
  Warehouse(Warehouse&& other) noexcept;
  Warehouse& operator=(Warehouse&& other) noexcept;
  ~Warehouse();

  // Runs the statements in order until one fails, and returns the result of the last. With parameters there
  // must be just one.
  Result run(std::string_view sql, const std::vector<Parameter>& parameters = {});

  // Makes the running statement fail as kCancelled. Safe in a signal handler.
  void interrupt();
  ProgressState progress() const;

 private:
  friend sql::Session& session_of(Warehouse& warehouse);
  std::unique_ptr<sql::Session> session_;
};

}  // namespace skipstone
