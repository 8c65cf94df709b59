// A file of queries as users save or export it: a SQL script, or JSON lines with counts.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace skipstone::dialect {

constexpr int64_t kMaxQueryFileBytes = int64_t{256} << 20;

struct ListedQuery {
  std::string text;
  double count = 1;
  size_t line = 0;      // where it begins, from 1
  std::string problem;  // why the entry is no query; else empty
};

// Equal queries are listed once, with their counts added. `path` is for the message if the bytes are no text.
std::vector<ListedQuery> list_queries(std::string_view bytes, std::string_view path);

}  // namespace skipstone::dialect
