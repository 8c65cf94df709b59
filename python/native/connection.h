// A session, as Python holds it. Python sees to it that one statement runs at a time.
#pragma once

#include <mutex>
#include <vector>

#include "bridge.h"
#include "session/result_rows.h"
#include "session/session.h"

namespace skipstone::python {

struct Connection {
  explicit Connection(Options options);

  // Runs `work` without Python's lock, and then logs the notices. Gives a handle on its result.
  Object run(const std::function<sql::Session::Rows()>& work);

  std::mutex mutex;
  std::vector<std::string> notices;
  sql::Session session;
};

}  // namespace skipstone::python
