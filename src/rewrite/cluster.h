// OPTIMIZE on other machines. This process plans and commits; a cluster reads, shuffles and writes.
//
//   1. The driver cuts the jobs' files into pieces, and their rows into shards of about one file each.
//      A shard is a stretch of the layout's buckets, so the files come out as those of a local rewrite do.
//   2. Any machine reads a piece, and gets parcels of rows, each addressed to a shard.
//   3. Any machine writes a shard from all its parcels, in the order of their pieces, and gets a report.
//   4. The driver takes one report for each shard, checks that every row read was written, and removes the
//      files of all other attempts.
//
// Steps 2 and 3 may be repeated or cut short at will. The byte strings last for one run, and pass only
// between equal versions of Skipstone.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "rewrite/rewriter.h"
#include "skipstone/shipment.h"

namespace skipstone::rewrite {

struct Cluster {
  int64_t task_memory = 0;
  // Does steps 2 and 3, and returns the reports in the order of the shards.
  std::function<std::vector<std::string>(const Shipment&)> run;
};

table::FileChanges rewrite_on(const Cluster& cluster, const table::Table& table, const Rewriter& rewriter,
                              const std::vector<Job>& jobs, const Resources& resources);

// A job as the machines of the cluster see it. Each call works on one thread.
class ShippedJob {
 public:
  ShippedJob(std::string_view table, std::string_view job);
  ~ShippedJob();

  void read(std::string_view piece, const std::function<void(size_t shard, std::string parcel)>& send) const;
  // `receive` gives nothing after the last parcel.
  std::string write(const std::function<std::optional<std::string>()>& receive) const;

 private:
  struct State;
  std::unique_ptr<const State> state_;
};

}  // namespace skipstone::rewrite
