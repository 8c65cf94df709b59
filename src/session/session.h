// A database with one connection to it.
#pragma once

#include "session/connection.h"

namespace skipstone::sql {

using session::Argument;

class Session : public session::Connection {
 public:
  explicit Session(Options options, std::shared_ptr<io::Storage> storage = nullptr)
      : Connection(std::make_shared<session::Database>(std::move(options), std::move(storage))) {}

  using Connection::run;
  Result run(std::string_view script, const std::vector<Parameter>& parameters = {}) {
    return Result(Connection::run(script, parameters));
  }
  Rows run_on_cluster(std::string_view statement, const rewrite::Cluster& cluster) {
    return run(std::get<dialect::Optimize>(*dialect::parse(statement)), &cluster);
  }
};

}  // namespace skipstone::sql
