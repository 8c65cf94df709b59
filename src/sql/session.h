// An embedded DuckDB with the warehouse attached as its default database, and the one connection to it.
// skipstone::Warehouse is its public face, and states the threading rules. No DuckDB type appears here.
#pragma once

#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "skipstone/warehouse.h"

namespace duckdb {
class ClientContext;
}
namespace skipstone::io {
class Storage;
}

namespace skipstone::sql {

class Session {
 public:
  // A null storage means the machine's own.
  explicit Session(Options options, std::shared_ptr<io::Storage> storage = nullptr);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  Result run(std::string_view script, const std::vector<Parameter>& parameters = {});

  // Runs `work` as one statement: it may use sql/context.h, and what it stages is committed when it returns.
  // It must not call run().
  void run(const std::function<void(duckdb::ClientContext&)>& work);
  // For the functions of sql/context.h that need no table, and so no transaction.
  duckdb::ClientContext& context();

  void interrupt();
  ProgressState progress() const;

 private:
  struct Engine;
  std::shared_ptr<Engine> engine_;
};

}  // namespace skipstone::sql
