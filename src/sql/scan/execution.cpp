#include "sql/scan/execution.h"

#include <duckdb/common/vector/constant_vector.hpp>
#include <duckdb/common/vector/flat_vector.hpp>
#include <duckdb/main/client_context_state.hpp>
#include <duckdb/main/profiler/profiling_node.hpp>
#include <duckdb/parallel/task_scheduler.hpp>

#include "sql/context.h"
#include "sql/convert/arrow_bridge.h"
#include "sql/convert/types.h"
#include "sql/scan/row_tests.h"
#include "sql/scan/translate.h"

namespace skipstone::sql {
namespace {

using prune::Predicate;
using Use = scan::Conjunct::Use;

class FileNumbers final : public duckdb::ClientContextState {
 public:
  static FileNumbers& of(duckdb::ClientContext& context) {
    return *context.registered_state->GetOrCreate<FileNumbers>("skipstone_file_numbers");
  }

  int64_t number(const iceberg::Snapshot* snapshot, const table::FileTask& task) {
    const std::scoped_lock lock(mutex_);
    const auto [entry, is_new] =
        numbers_.try_emplace({snapshot->snapshot_id, task.file().path}, std::ssize(tasks_));
    if (is_new) tasks_.push_back(task);
    return entry->second;
  }
  const table::FileTask& task(int64_t number) {
    const std::scoped_lock lock(mutex_);
    return tasks_.at(number);
  }
  void QueryEnd() override {
    numbers_.clear();
    tasks_.clear();
  }

 private:
  std::mutex mutex_;
  std::map<std::pair<int64_t, std::string>, int64_t> numbers_;
  std::deque<table::FileTask> tasks_;
};

// The parts of a struct that the query does not name are not read.
iceberg::Field wanted_part(iceberg::Field field, const duckdb::ColumnIndex& column) {
  if (field.type.id != iceberg::TypeId::kStruct || !column.HasChildren()) return field;
  for (size_t place = 0; place < field.type.children.size(); ++place) {
    const auto is_here = [&](const duckdb::ColumnIndex& part) { return part.GetPrimaryIndex() == place; };
    const auto& parts = column.GetChildIndexes();
    iceberg::Field& child = field.type.children[place];
    const auto mentions = std::ranges::count_if(parts, is_here);
    if (mentions == 0) child.id = scan::kUnwantedFieldId;
    if (mentions == 1) child = wanted_part(child, *std::ranges::find_if(parts, is_here));
  }
  return field;
}

const iceberg::Field* hidden_field(duckdb::column_t column) {
  if (column == kRowIdColumn) return scan::metadata_field(iceberg::kRowIdFieldId);
  if (column == kLastUpdatedColumn) return scan::metadata_field(iceberg::kLastUpdatedSequenceFieldId);
  const bool counts_rows = column == kPositionColumn || column == duckdb::COLUMN_IDENTIFIER_ROW_ID;
  return counts_rows ? scan::metadata_field(iceberg::kRowPositionFieldId) : nullptr;
}

bool is_slower_than_join(const Predicate& keys) {
  constexpr size_t kMaxSearchedTexts = 50;
  const auto& intervals = keys.values.intervals();
  return intervals.size() > kMaxSearchedTexts && intervals[0].low.kind() == Value::Kind::kBytes;
}

void show_constant(int64_t number, duckdb::Vector& out) {
  out.SetVectorType(duckdb::VectorType::CONSTANT_VECTOR);
  *duckdb::ConstantVector::GetData<int64_t>(out) = number;
}

}  // namespace

const table::FileTask& numbered_file(duckdb::ClientContext& context, int64_t file_number) {
  return FileNumbers::of(context).task(file_number);
}

Predicate SharedScan::take_join_filters(duckdb::ClientContext& context,
                                        const duckdb::TableFunctionInitInput& input) {
  std::vector<Predicate> parts;
  for (const StagedKeys& keys : binding_.staged_keys)
    parts.push_back(Predicate::column(keys.field_id, *keys.values));
  if (!input.filters || !skipping_) return Predicate::all_of(std::move(parts));
  for (const auto& entry : *input.filters) {
    const iceberg::Field* field = binding_.field_of(input.column_indexes[entry.GetIndex()]);
    if (field != nullptr && !field->type.is_nested()) join_filters_.add(context, entry.Filter(), *field);
  }
  std::ranges::copy(join_filters_.predicates, std::back_inserter(parts));
  return Predicate::all_of(std::move(parts));
}

SharedScan::SharedScan(duckdb::ClientContext& context, const ScanBinding& binding,
                       const duckdb::TableFunctionInitInput& input)
    : binding_(binding), source_(binding.source()), skipping_(is_switched_on(context, kSkippingSetting)) {
  const Predicate joined = take_join_filters(context, input);
  std::vector<scan::Conjunct> conjuncts = binding.conjuncts();
  const size_t own = conjuncts.size();
  scan::add_conjuncts(joined, Use::kOptional, conjuncts);
  for (scan::Conjunct& conjunct : std::span(conjuncts).subspan(own)) {
    if (is_slower_than_join(conjunct.predicate)) conjunct.use = Use::kSkipOnly;
  }
  filter_ = std::make_shared<const scan::Filter>(source_, std::move(conjuncts));
  const Predicate wanted = Predicate::all_of({binding.filter(), joined});
  // A statement that changes rows reads their addresses. Its filter may name a value that is being erased.
  const bool changes_rows = std::ranges::count(input.column_ids, duckdb::COLUMN_IDENTIFIER_ROW_ID) > 0;
  if (binding.target.on_query && !changes_rows) binding.target.on_query(wanted);
  plan_ = binding.plan(skipping_ ? wanted : Predicate::always(),
                       static_cast<int>(duckdb::TaskScheduler::GetScheduler(context).NumberOfThreads()));

  std::vector<const table::FileTask*> tasks;
  for (const table::FileTask& task : plan_->tasks) {
    const std::string& path = task.file().path;
    if (!binding.taken_files.contains(path) && (!binding.stage || binding.stage->positions.contains(path)))
      tasks.push_back(&task);
  }
  scan::MorselQueue::Options options{.read_ahead_bytes = scan::read_ahead_share(resources_of(context))};
  if (skipping_) options.filter = filter_;
  if (skipping_ && binding.top) {
    options.ranking = binding.top->ranking;
    options.bound = [&binding] { return binding.top->current_bound(*binding.target.schema); };
  }
  if (skipping_ && !binding.needs.empty()) {
    options.is_answered_unopened = [&binding](const table::FileTask& task) {
      return task.verdict == prune::Verdict::kAll &&
             scan::answer_from_manifest(task, binding.needs).has_value();
    };
  }
  queue_.emplace(source_, std::move(tasks), std::move(options));
  max_threads_ = std::max<size_t>(queue_->most_morsels(), 1);
}

void SharedScan::report_work(duckdb::OperatorMetrics& metrics) const {
  metrics.AddExtraInfo("Files Read", std::to_string(queue_->files_opened()));
  metrics.AddExtraInfo("Row Groups Read", std::to_string(row_groups_read_));
  metrics.AddExtraInfo("Rows Read", std::to_string(rows_read_));
  if (!binding_.needs.empty()) metrics.AddExtraInfo("Blocks Answered", std::to_string(blocks_answered_));
}

ThreadScan::Output ThreadScan::plan_output(const duckdb::ColumnIndex& column, const scan::Need* need,
                                           scan::ScanRequest& request) const {
  using Kind = Output::Kind;
  if (column.GetPrimaryIndex() == kFileColumn) return {Kind::kFilePath};
  if (need != nullptr && need->kind == scan::Need::Kind::kRowCount) return {Kind::kRowCount};
  const iceberg::Field* field =
      column.IsVirtualColumn() ? hidden_field(column.GetPrimaryIndex()) : shared_.binding_.field_of(column);
  if (need != nullptr) field = need->field;
  if (field == nullptr) return {Kind::kNothing};
  const size_t place = request.columns.size();
  request.columns.push_back(wanted_part(*field, column));
  if (need != nullptr && need->kind == scan::Need::Kind::kValueCount) return {Kind::kValueCount, place};
  if (column.IsRowIdColumn()) return {Kind::kAddress, place};
  if (field->type.is_nested()) return {Kind::kNested, place};
  return {Kind::kCells, place, CellVectors(to_duckdb(field->type))};
}

ThreadScan::ThreadScan(duckdb::ClientContext& context, SharedScan& shared,
                       const std::vector<duckdb::ColumnIndex>& columns)
    : context_(context), shared_(shared), filter_(shared.filter_) {
  const ScanBinding& binding = shared.binding_;
  scan::ScanRequest request{.filter_first = is_switched_on(context, kFilterFirstSetting)};
  for (size_t i = 0; i < columns.size(); ++i) {
    outputs_.push_back(plan_output(columns[i], binding.needs.empty() ? nullptr : &binding.needs[i], request));
  }
  request.tests = expression_tests(context, binding, binding.stage ? binding.stage->engine_filters : 0);
  for (const JoinFilters::KeySet& keys : shared.join_filters_.key_sets)
    request.tests.push_back(join_key_test(context, keys, *binding.target.schema));
  scan_.emplace(std::move(request));
  fields_ = scan_->fields_read(shared.source_, filter_.get());
}

bool ThreadScan::answer_from_statistics(duckdb::DataChunk& out) {
  const std::vector<scan::Need>& needs = shared_.binding_.needs;
  if (needs.empty() || morsel_.group.unproven != 0) return false;
  const auto rows = morsel_.file ? scan::answer_from_footer(*morsel_.file, morsel_.group.row_group, needs)
                                 : scan::answer_from_manifest(*morsel_.task, needs);
  if (!rows) return false;
  for (size_t column = 0; column < needs.size(); ++column) {
    const bool counts = outputs_[column].kind != Output::Kind::kCells;
    for (size_t row = 0; row < 2; ++row) {
      const Value& value = (*rows)[column][row];
      if (value.is_null()) {
        duckdb::FlatVector::SetNull(out.data[column], row, true);
      } else {
        out.data[column].SetValue(row, counts ? duckdb::Value::BIGINT(value.as_integer())
                                              : to_duckdb(value, needs[column].field->type));
      }
    }
  }
  out.SetChildCardinality(2);
  ++shared_.blocks_answered_;
  return true;
}

void ThreadScan::start_row_group() {
  const scan::OpenFile& file = *morsel_.file;
  scan::RowGroupChoice group = morsel_.group;
  if (const auto& top = shared_.binding_.top; top && shared_.skipping_) {
    if (Predicate bound = top->current_bound(*shared_.source_.schema); bound != bound_) {
      bound_ = std::move(bound);
      std::vector<scan::Conjunct> conjuncts = shared_.filter_->conjuncts();
      conjuncts.push_back({bound_, Use::kOptional});
      filter_ = std::make_shared<const scan::Filter>(shared_.source_, std::move(conjuncts));
    }
    if (filter_ != shared_.filter_) group.unproven |= scan::Filter::bit_of(filter_->conjuncts().size() - 1);
  }
  scan::RowChoice choice = shared_.skipping_ ? scan::choose_rows(file, *filter_, group)
                                             : scan::all_rows(file, group.row_group, group.unproven);
  is_reading_ = !choice.spans.empty();
  if (!is_reading_) return;
  ++shared_.row_groups_read_;
  for (const parquet::RowSpan& span : choice.spans) shared_.rows_read_ += span.end - span.begin;
  file_number_.reset();
  scan_->start(morsel_.file, std::move(choice), filter_);
  if (const auto& stage = shared_.binding_.stage)
    scan_->restrict_to(stage->positions.at(morsel_.task->file().path));
}

bool ThreadScan::take_batch() {
  batch_rows_ = is_reading_ ? scan_->next() : 0;
  shown_rows_ = 0;
  is_reading_ = batch_rows_ > 0;
  if (!is_reading_) return false;
  for (Output& output : outputs_) {
    if (output.vectors) output.vectors->prepare(scan_->cells(output.place), batch_rows_);
  }
  return true;
}

void ThreadScan::show(Output& output, size_t count, duckdb::Vector& out) {
  switch (output.kind) {
    case Output::Kind::kNothing:
      out.SetVectorType(duckdb::VectorType::CONSTANT_VECTOR);
      return duckdb::ConstantVector::SetNull(out, true);
    case Output::Kind::kCells:
      return output.vectors->show(scan_->cells(output.place), shown_rows_, count, out);
    case Output::Kind::kNested:
      return to_vector(*scan_->array(output.place), static_cast<int64_t>(shown_rows_), count, out);
    case Output::Kind::kFilePath:
      return out.Reference(duckdb::Value(morsel_.task->file().path), duckdb::count_t(count));
    case Output::Kind::kRowCount:
      return show_constant(1, out);
    case Output::Kind::kValueCount: {
      const parquet::Cells& cells = scan_->cells(output.place);
      if (!cells.has_nulls) return show_constant(1, out);
      std::copy_n(cells.valid.as() + shown_rows_, count, duckdb::FlatVector::GetDataMutable<int64_t>(out));
      return;
    }
    case Output::Kind::kAddress: {
      if (!file_number_)
        file_number_ = FileNumbers::of(context_).number(shared_.binding_.snapshot(), *morsel_.task);
      const int64_t* positions = scan_->cells(output.place).values.as<int64_t>() + shown_rows_;
      const int64_t file = *file_number_ << RowAddress::kPositionBits;
      std::transform(positions, positions + count, duckdb::FlatVector::GetDataMutable<int64_t>(out),
                     [file](int64_t position) { return file | position; });
    }
  }
}

void ThreadScan::fill(duckdb::DataChunk& out) {
  while (shown_rows_ == batch_rows_ && !take_batch()) {
    context_.InterruptCheck();
    auto morsel = shared_.queue_->next(fields_);
    if (!morsel) return;
    morsel_ = *std::move(morsel);
    if (answer_from_statistics(out)) return;
    start_row_group();
  }
  const size_t count = std::min<size_t>(STANDARD_VECTOR_SIZE, batch_rows_ - shown_rows_);
  for (size_t column = 0; column < outputs_.size(); ++column) show(outputs_[column], count, out.data[column]);
  out.SetChildCardinality(count);
  shown_rows_ += count;
}

}  // namespace skipstone::sql
