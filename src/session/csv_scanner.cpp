#include "session/csv_scanner.h"

#include <duckdb/common/vector/flat_vector.hpp>
#include <duckdb/execution/operator/csv_scanner/csv_file_scanner.hpp>
#include <duckdb/execution/operator/csv_scanner/string_value_scanner.hpp>
#include <filesystem>

#include "sql/convert/errors.h"

namespace skipstone::session {
namespace {

using duckdb::CSVState;
using duckdb::idx_t;
using Cause = CsvFault::Cause;

duckdb::CSVReaderOptions reader_options(const CsvScanOptions& given) {
  duckdb::CSVReaderOptions options;
  options.auto_detect = false;
  options.compression = duckdb::FileCompressionType::UNCOMPRESSED;
  options.dialect_options.num_cols = given.columns;
  auto& dialect = options.dialect_options.state_machine_options;
  dialect.delimiter = given.dialect.delimiter;
  dialect.quote = given.dialect.quote;
  dialect.escape = given.dialect.escape;
  dialect.comment = given.dialect.comment;
  options.null_str = {given.null_texts.begin(), given.null_texts.end()};
  options.allow_quoted_nulls = given.allows_quoted_nulls;
  options.null_padding = given.is_ragged;
  options.maximum_line_size = static_cast<idx_t>(given.max_row_bytes);
  options.buffer_size_option = static_cast<idx_t>(2 * given.max_row_bytes);
  return options;
}

// DuckDB would cut a row short at a comment's mark, as in "Flat #4", and would take a quote for text once it
// follows two spaces.
void adjust_transitions(duckdb::StateMachine& transitions, const CsvDialect& dialect) {
  const auto set = [&](char c, CSVState from, CSVState to) {
    transitions[static_cast<uint8_t>(c)][static_cast<uint8_t>(from)] = to;
  };
  if (dialect.delimiter.front() != ' ') set(' ', CSVState::EMPTY_SPACE, CSVState::EMPTY_SPACE);
  if (dialect.comment == '\0') return;
  for (const CSVState from : {CSVState::STANDARD, CSVState::DELIMITER, CSVState::EMPTY_SPACE})
    set(dialect.comment, from, CSVState::STANDARD);
  set(dialect.comment, CSVState::UNQUOTED, CSVState::INVALID);
}

std::optional<CsvFault> first_fault(duckdb::CSVErrorHandler& errors) {
  using enum duckdb::CSVErrorType;
  static constexpr std::array<std::pair<duckdb::CSVErrorType, Cause>, 6> kCauses = {
      {{MAXIMUM_LINE_SIZE, Cause::kLongRow},
       {UNTERMINATED_QUOTES, Cause::kTextAfterQuote},
       {INVALID_ENCODING, Cause::kNotUtf8},
       {TOO_MANY_COLUMNS, Cause::kTooManyCells},
       {TOO_FEW_COLUMNS, Cause::kIrregular},
       {INVALID_STATE, Cause::kIrregular}}};
  std::optional<CsvFault> first;
  for (const auto& [type, cause] : kCauses) {
    if (!errors.HasError(type)) continue;
    const auto offset = static_cast<int64_t>(errors.GetFirstError(type).row_byte_position);
    if (!first || offset < first->offset) first.emplace(cause, offset);
  }
  return first;
}

void show_cells(duckdb::DataChunk& parsed, size_t rows, CsvChunk& chunk) {
  for (size_t i = 0; i < chunk.columns.size(); ++i) {
    const auto* cells = duckdb::FlatVector::GetData<duckdb::string_t>(parsed.data[i]);
    const duckdb::ValidityMask& valid = duckdb::FlatVector::Validity(parsed.data[i]);
    std::vector<std::string_view>& column = chunk.columns[i];
    column.resize(rows);
    for (size_t row = 0; row < rows; ++row) {
      column[row] = valid.RowIsValid(row) ? std::string_view(cells[row].GetData(), cells[row].GetSize())
                                          : std::string_view();
    }
  }
}

}  // namespace

struct CsvScanner::State {
  struct Part {
    duckdb::CSVIterator start;
    duckdb::shared_ptr<duckdb::CSVBufferUsage> buffer;  // freed once all its parts are scanned
  };

  CsvScanOptions options;
  duckdb::StateMachine transitions;
  duckdb::shared_ptr<duckdb::CSVFileScan> file;
  std::vector<Part> parts;
  std::mutex validator_mutex;

  int64_t offset_of(const duckdb::LinePosition& position) const {
    return static_cast<int64_t>(position.GetGlobalPosition(file->buffer_manager->GetBufferSize()));
  }

  void open(duckdb::ClientContext& context, const std::string& path) {
    duckdb::CSVSchema no_schema;
    file = duckdb::make_shared_ptr<duckdb::CSVFileScan>(
        context, duckdb::OpenFileInfo(std::filesystem::absolute(path).string()), reader_options(options),
        duckdb::MultiFileOptions(), duckdb::vector<duckdb::Identifier>(),
        duckdb::vector<duckdb::LogicalType>(), no_schema, options.is_ragged);
    auto& dialect = file->options.dialect_options.state_machine_options;
    // So either character ends a line, and CRLF is a line and an empty one. In one column that would be a
    // row.
    if (options.is_ragged && options.columns > 1) dialect.new_line = duckdb::NewLineIdentifier::NOT_SET;
    transitions = duckdb::CSVStateMachineCache::Get(context).Get(dialect);
    adjust_transitions(transitions, options.dialect);
    file->state_machine = duckdb::make_shared_ptr<duckdb::CSVStateMachine>(transitions, file->options);
  }

  void find_parts() {
    if (std::cmp_greater_equal(options.start, file->file_size)) return;
    duckdb::CSVBufferManager& buffers = *file->buffer_manager;
    duckdb::CSVIterator next;
    next.pos = {options.start / buffers.GetBufferSize(), options.start % buffers.GetBufferSize()};
    next.SetCurrentBoundaryToPosition(options.is_ragged, file->options);
    do {
      const bool shares = !parts.empty() && parts.back().buffer->buffer_idx == next.GetBufferIdx();
      parts.push_back(
          {next, shares ? parts.back().buffer
                        : duckdb::make_shared_ptr<duckdb::CSVBufferUsage>(buffers, next.GetBufferIdx())});
    } while (next.Next(buffers, file->options));
  }

  // Leaves out the rows from the first bad one on, and returns its fault.
  std::optional<CsvFault> check(duckdb::StringValueResult& result, const CsvChunk& chunk, size_t& rows,
                                int64_t& last_end) const {
    std::optional<CsvFault> fault = first_fault(result.error_handler);
    for (const idx_t bad : result.borked_rows) rows = std::min<size_t>(rows, bad);
    if (!fault && result.current_errors.HasError()) {
      fault.emplace(Cause::kUnclosedQuote, offset_of(result.last_position));
      while (rows > 0 && chunk.end_of(rows - 1) < 0) --rows;
    }
    // DuckDB does not notice the length of a row that spans more than two of its buffers.
    for (size_t row = 0; options.is_ragged && row <= rows; ++row) {
      const int64_t end = row < rows ? chunk.end_of(row) : fault ? chunk.end_of(row) : last_end;
      if (end - last_end > options.max_row_bytes) {
        rows = row;
        return CsvFault(Cause::kLongRow, last_end);
      }
      last_end = std::max(last_end, end);
    }
    return fault;
  }
};

CsvScanner::CsvScanner(duckdb::ClientContext& context, const std::string& path,
                       const CsvScanOptions& options) try
    : state_(new State{.options = options}) {
  state_->open(context, path);
  state_->find_parts();
} catch (const duckdb::Exception& error) {
  throw sql::to_error(duckdb::ErrorData(error));
}

CsvScanner::~CsvScanner() = default;

size_t CsvScanner::part_count() const { return state_->parts.size(); }

void CsvScanner::scan(size_t part, const std::function<bool(CsvChunk&)>& visit) {
  const State::Part taken = std::move(state_->parts[part]);
  const auto& file = state_->file;
  const CsvScanOptions& options = state_->options;
  int64_t last_end = options.start;
  try {
    const auto errors = duckdb::make_shared_ptr<duckdb::CSVErrorHandler>(/*ignore_errors=*/true,
                                                                         /*store_ignored_errors=*/true);
    duckdb::StringValueScanner scanner(part, file->buffer_manager, file->state_machine, errors, file,
                                       /*sniffing=*/false, taken.start, options.chunk_rows);
    CsvChunk chunk{.columns = std::vector<std::vector<std::string_view>>(options.columns)};
    for (idx_t freed = taken.start.GetBufferIdx(); !scanner.FinishedIterator();) {
      duckdb::StringValueResult& result = scanner.ParseChunk();
      duckdb::DataChunk& parsed = result.ToChunk();
      chunk.may_have_quotes =
          scanner.ever_quoted || scanner.GetIterator().GetBufferIdx() != taken.start.GetBufferIdx();
      chunk.end_of = [&](size_t row) {
        const auto found = result.line_positions_per_row.find(row);
        return found == result.line_positions_per_row.end() ? -1 : state_->offset_of(found->second.end);
      };
      size_t rows = parsed.size();
      const std::optional<CsvFault> fault = state_->check(result, chunk, rows, last_end);
      show_cells(parsed, rows, chunk);
      if (rows > 0 && !visit(chunk)) return;
      if (fault) throw CsvFault(*fault);
      if (!options.is_ragged) continue;
      result.line_positions_per_row.clear();
      for (; freed + 1 < scanner.GetIterator().GetBufferIdx(); ++freed)
        file->buffer_manager->ResetBuffer(freed);
    }
    const std::scoped_lock lock(state_->validator_mutex);
    file->validator.Insert(part, scanner.GetValidationLine());
  } catch (const duckdb::InvalidInputException&) {  // a line that ends unlike the first
    throw CsvFault(Cause::kIrregular, last_end);
  } catch (const duckdb::Exception& error) {
    throw sql::to_error(duckdb::ErrorData(error));
  }
}

void CsvScanner::verify() const {
  try {
    state_->file->validator.Verify();
  } catch (const duckdb::NotImplementedException&) {
    throw CsvFault(Cause::kIrregular, state_->options.start);
  }
}

}  // namespace skipstone::session
