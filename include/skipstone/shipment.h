// The work of an OPTIMIZE that a cluster is to do, as byte strings that pass only between equal versions of
// Skipstone. With front_end::ShippedJob, the cluster reads each piece into parcels, writes each shard from
// its parcels in the order of their pieces, and returns the shards' reports in order. Tasks may be repeated.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace skipstone {

struct Shipment {
  struct Piece {
    size_t job = 0;
    int64_t bytes = 0;
    std::string text;
  };

  std::string table;              // may hold the object store's credentials
  std::vector<std::string> jobs;  // with the sample that each one's layout is fitted to
  std::vector<Piece> pieces;
  std::vector<size_t> shard_jobs;
};

}  // namespace skipstone
