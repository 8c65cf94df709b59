// An open warehouse: the threads, the memory limit and the caches that its connections share.
//
// Thread-safe. Copies are handles on the same database, which closes when the last of them, of its
// connections and of their results is gone. Any number of databases, in any processes, may open one
// warehouse.
//
// A database belongs to the process that opened it. In a forked child, using it or its connections and
// results fails as kInvalidInput, and destroying them does nothing.
#pragma once

#include <memory>

#include "skipstone/options.h"

namespace skipstone {

class Database {
 public:
  // Checks the options, and reads and creates nothing.
  explicit Database(Options options = {});

  // As they were given, with the warehouse's absolute folder filled in.
  const Options& options() const;

 private:
  friend class Connection;
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace skipstone
