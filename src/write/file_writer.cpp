#include "write/file_writer.h"

#include <arrow/api.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "base/allocators.h"
#include "base/error.h"
#include "base/executor.h"
#include "iceberg/types/arrow_schema.h"
#include "parquet/write/file_builder.h"
#include "write/row_groups.h"
#include "write/run_tag.h"

namespace skipstone::write {

class FileWriter::Impl {
 public:
  Impl(Target target, const iceberg::PartitionTuple& partition, Resources resources,
       const FileOptions& options)
      : target_(std::move(target)),
        resources_(std::move(resources)),
        format_(target_.schema, target_.properties, options.with_lineage),
        encoder_(format_, Limits(resources_), std::nullopt),
        file_(format_, *target_.storage,
              {.path = new_file_location(target_, partition, file_suffix(RunTag::of_file(options.replaces))),
               .spec_id = target_.spec.spec_id,
               .partition = partition,
               .sort_order_id = options.sort_order_id}),
        tasks_(resources_.workers()) {}

  void write(const arrow::RecordBatch& input) {
    constexpr int64_t kMaxRows = int64_t{1} << 20;
    if (input.num_rows() == 0) return;
    batches_.push_back(format_.conform(input));
    rows_ += input.num_rows();
    bytes_ += bytes_of(input);
    if (rows_ >= kMaxRows || bytes_ >= encoder_.max_bytes() * 3 / 4) {
      rows_cut_off_ += rows_;
      hand_on({});
    }
  }

  void end_row_group(std::span<const int64_t> page_ends) {
    std::vector<uint32_t> ends;
    for (const int64_t end : page_ends) {
      const int64_t row = end - rows_cut_off_;
      if (row > (ends.empty() ? 0 : ends.back()) && row < rows_) ends.push_back(row);
    }
    if (!page_ends.empty()) ends.push_back(rows_);
    rows_cut_off_ = 0;
    hand_on(std::move(ends));
  }

  std::optional<iceberg::DataFile> finish() {
    hand_on({});
    tasks_.wait();
    if (file_.rows() == 0) return std::nullopt;
    return file_.finish();
  }

 private:
  void hand_on(std::vector<uint32_t> page_ends) {
    resources_.progress->throw_if_cancelled();
    if (rows_ == 0) return;
    rows_ = bytes_ = 0;
    tasks_.run([this, number = handed_on_++, batches = std::exchange(batches_, {}),
                page_ends = std::move(page_ends)]() mutable {
      const Batch batch = concatenate(std::exchange(batches, {}));
      layout::Arrangement arrangement = unordered(batch->num_rows());
      if (!page_ends.empty()) arrangement.page_ends = std::move(page_ends);
      append_in_order(number, encoder_.encode(*batch, arrangement, Workers()));
      trim_allocators(*resources_.memory);
    });
  }

  void append_in_order(size_t number, std::vector<parquet::EncodedRowGroup> groups) {
    const std::scoped_lock lock(mutex_);
    encoded_.emplace(number, std::move(groups));
    for (; const auto next = encoded_.extract(appended_); ++appended_) {
      for (parquet::EncodedRowGroup& group : next.mapped()) file_.append(std::move(group));
    }
  }

  const Target target_;
  const Resources resources_;
  const parquet::Format format_;
  RowGroupEncoder encoder_;
  parquet::FileBuilder file_;
  arrow::RecordBatchVector batches_;
  int64_t rows_ = 0;
  int64_t bytes_ = 0;
  int64_t rows_cut_off_ = 0;  // since end_row_group(), for being too many
  size_t handed_on_ = 0;

  std::mutex mutex_;
  std::map<size_t, std::vector<parquet::EncodedRowGroup>> encoded_;  // those that wait for an earlier one
  size_t appended_ = 0;
  TaskGroup tasks_;  // last, so that its threads end first
};

FileWriter::FileWriter(Target target, const iceberg::PartitionTuple& partition, Resources resources,
                       const FileOptions& options)
    : impl_(std::make_unique<Impl>(std::move(target), partition, std::move(resources), options)) {}

FileWriter::~FileWriter() = default;

void FileWriter::write(const std::shared_ptr<arrow::RecordBatch>& batch) { impl_->write(*batch); }

void FileWriter::end_row_group(std::span<const int64_t> page_ends) { impl_->end_row_group(page_ends); }

std::optional<iceberg::DataFile> FileWriter::finish() { return impl_->finish(); }

iceberg::DataFile write_position_deletes(const Target& target, const iceberg::PartitionTuple& partition,
                                         std::vector<DeletedPositions> deletes, const Resources& resources) {
  constexpr int64_t kBatchRows = 65536;
  const iceberg::Type path_type{.id = iceberg::TypeId::kString};
  Target for_deletes{.storage = target.storage, .spec = target.spec};
  for_deletes.new_location = [&](const auto& spec, const auto& tuple, std::string_view) {
    return target.new_location(spec, tuple, "-deletes.parquet");
  };
  for_deletes.schema.fields = {
      {.id = iceberg::kDeleteFilePathFieldId, .name = "file_path", .type = path_type, .required = true},
      {.id = iceberg::kDeletePositionFieldId, .name = "pos", .required = true}};
  // Readers match delete files to data files by these bounds.
  for_deletes.properties["write.metadata.metrics.default"] = "full";
  for (const char* key : {"write.parquet.compression-codec", "skipstone.parquet.delta-encoding"}) {
    if (target.properties.contains(key)) for_deletes.properties[key] = target.properties.at(key);
  }
  const auto schema = iceberg::to_arrow(for_deletes.schema);

  std::ranges::sort(deletes, {}, &DeletedPositions::data_file);
  FileWriter writer(std::move(for_deletes), partition, resources);
  for (const auto& [data_file, positions] : deletes) {
    const arrow::Int64Array column(std::ssize(positions), arrow::Buffer::Wrap(positions));
    const auto paths =
        iceberg::repeat_value(Value::bytes(data_file), path_type, std::min(kBatchRows, column.length()));
    for (int64_t start = 0; start < column.length(); start += kBatchRows) {
      const int64_t rows = std::min(kBatchRows, column.length() - start);
      writer.write(
          arrow::RecordBatch::Make(schema, rows, {paths->Slice(0, rows), column.Slice(start, rows)}));
    }
  }
  iceberg::DataFile file = writer.finish().value();
  file.content = iceberg::FileContent::kPositionDeletes;
  if (deletes.size() == 1) file.referenced_data_file = deletes.front().data_file;
  return file;
}

std::string new_file_location(const Target& target, const iceberg::PartitionTuple& partition,
                              std::string_view suffix) {
  return target.new_location(target.spec, partition, suffix);
}

}  // namespace skipstone::write
