// A connection to an SQLite file. It holds a lock only while a call, or a write(), is under way.
// Used by one thread at a time.
#pragma once

#include <functional>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

struct sqlite3;
struct sqlite3_stmt;

namespace skipstone::catalog {

class Sqlite {
 public:
  using Arguments = std::initializer_list<std::string_view>;

  explicit Sqlite(std::string path);  // creates the file if it is missing

  // The columns of all rows, one after another, with NULL as "". Statements are prepared once.
  std::vector<std::string> query(const std::string& sql, Arguments arguments = {});
  int execute(const std::string& sql, Arguments arguments = {});  // returns how many rows changed
  // One durable transaction. Fails with kCommitUnknown if it may or may not have taken effect.
  void write(const std::function<void()>& body);

 private:
  struct Closer {
    void operator()(sqlite3* connection) const;
    void operator()(sqlite3_stmt* statement) const;
  };

  std::string last_error() const;
  bool is_disk_full(int code) const;
  [[noreturn]] void fail_with_last_error() const;

  std::string path_;
  std::unique_ptr<sqlite3, Closer> connection_;
  std::unordered_map<std::string, std::unique_ptr<sqlite3_stmt, Closer>> statements_;
};

}  // namespace skipstone::catalog
