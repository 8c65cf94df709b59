// Where a warehouse is, and what it may use of the machine.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

namespace skipstone {

struct Options {
  // A folder. Empty means $SKIPSTONE_WAREHOUSE, or else ./warehouse. The first write creates it.
  std::string warehouse;
  bool read_only = false;

  int64_t memory_limit = 0;  // in bytes; 0 means 80% of the machine's
  int threads = 0;           // 0 means one for each core
  std::string temp_dir;      // for spilled rows; empty means the system's

  // Whether progress() also follows plain queries, which slows the shortest ones a little.
  bool track_query_progress = false;
  // Told what is worth knowing but is no error, such as where a new warehouse was created.
  std::function<void(const std::string&)> on_notice;

  // A catalog of .pyiceberg.yaml, in place of the warehouse folder's own.
  std::string catalog;
  // By PyIceberg's names, such as "uri" and "s3.endpoint". They come before the file's.
  std::map<std::string, std::string> catalog_properties;
};

}  // namespace skipstone
