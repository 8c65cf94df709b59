// The byte strings that pass between a cluster's driver and its tasks. Internal to this layer.
#pragma once

#include <string>
#include <vector>

#include "rewrite/rewriter.h"

namespace skipstone::rewrite {

struct TableNote {
  iceberg::TableMetadata metadata;
  io::Properties storage;
  std::optional<layout::LayoutSpec> layout;
  int64_t target_file_size = 0;
  int64_t task_memory = 0;
  std::string file_mark;  // in the name of every file of this run
};

struct JobNote {
  std::optional<write::RunTag> tag;
  std::optional<Fitting> fitting;
  std::vector<size_t> bucket_shards;  // with a fitting
  uint32_t routing_check = 0;         // of where the fitted layout sends its own sample
};

struct PieceNote {
  table::FileTask file;
  int part = 0;  // this share of the file's row groups
  int parts = 1;
  size_t shard = 0;  // for its receipt and, without a fitting, its rows
};

struct ShardReport {
  std::vector<iceberg::DataFile> files;
  // From the receipts that came to this shard. Each piece sends one.
  int64_t pieces_read = 0;
  int64_t rows_read = 0;
};

std::string pack(const TableNote& note);
std::string pack(const JobNote& note);
std::string pack(const PieceNote& note);
std::string pack(const ShardReport& report);
std::string pack(const arrow::RecordBatch& rows);  // without its schema

TableNote unpack_table(std::string_view bytes);
JobNote unpack_job(std::string_view bytes);
PieceNote unpack_piece(std::string_view bytes, const iceberg::TableMetadata& table);
ShardReport unpack_report(std::string_view bytes);
std::shared_ptr<arrow::RecordBatch> unpack_rows(std::string bytes,
                                                const std::shared_ptr<arrow::Schema>& schema);

}  // namespace skipstone::rewrite
