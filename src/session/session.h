// An embedded DuckDB with the warehouse attached as its default database, and the one connection to it.
// skipstone::Warehouse is its public face, and states the threading rules. No DuckDB type appears here.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "skipstone/warehouse.h"

struct ArrowArrayStream;
namespace duckdb {
class ClientContext;
}
namespace skipstone::io {
class Storage;
}

namespace skipstone::rewrite {
struct Cluster;
}

namespace skipstone::sql {

// A parameter of any type.
struct Argument {
  std::string name;                            // for $name; empty to go by position
  std::string type;                            // in SQL; empty to be cast as a literal is
  std::optional<std::string> value;            // as text; with neither this nor items, it is NULL
  std::optional<std::vector<Argument>> items;  // of a list
};

class Session {
 public:
  // A null storage means the machine's own.
  explicit Session(Options options, std::shared_ptr<io::Storage> storage = nullptr);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  Result run(std::string_view script, const std::vector<Parameter>& parameters = {});

  using Rows = std::unique_ptr<ResultRows>;
  Rows run_with(std::string_view script, const std::vector<Argument>& arguments);
  // `start` is a statement up to its query, which here reads the stream: "INSERT INTO t".
  Rows run_on_stream(std::string_view start, ArrowArrayStream& stream);
  // An OPTIMIZE among the statements has the cluster do its rewriting.
  Rows run_on_cluster(std::string_view script, const rewrite::Cluster& cluster);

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
