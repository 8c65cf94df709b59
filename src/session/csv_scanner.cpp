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

// Of the row at which the scanner has thrown.
Cause cause_of(const duckdb::LineError& errors) {
  if (errors.HasErrorType(duckdb::MAXIMUM_LINE_SIZE)) return Cause::kLongRow;
  if (errors.HasErrorType(duckdb::UNTERMINATED_QUOTES)) return Cause::kTextAfterQuote;
  if (errors.HasErrorType(duckdb::INVALID_ENCODING)) return Cause::kNotUtf8;
  return errors.HasErrorType(duckdb::TOO_MANY_COLUMNS) ? Cause::kTooManyCells : Cause::kIrregular;
}

// A scanner shows its result only as that of a call that succeeds, such as one with nothing left to parse.
duckdb::StringValueResult& result_of(duckdb::StringValueScanner& scanner) {
  const bool is_done = std::exchange(scanner.GetIterator().done, true);
  duckdb::StringValueResult& result = scanner.ParseChunk();
  scanner.GetIterator().done = is_done;
  return result;
}

std::optional<Cause> parse_chunk(duckdb::StringValueScanner& scanner, duckdb::StringValueResult& result) {
  try {
    scanner.ParseChunk();
  } catch (const duckdb::InvalidInputException&) {
    return cause_of(result.current_errors);
  }
  // DuckDB notes a quote that is open at the end of the file, but then passes over it.
  return result.current_errors.HasError() ? std::optional(Cause::kUnclosedQuote) : std::nullopt;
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
      // DuckDB holds an error back until it has counts of lines for all the parts before it.
      file->error_handler->Insert(parts.size(), 0);
      const bool shares = !parts.empty() && parts.back().buffer->buffer_idx == next.GetBufferIdx();
      parts.push_back(
          {next, shares ? parts.back().buffer
                        : duckdb::make_shared_ptr<duckdb::CSVBufferUsage>(buffers, next.GetBufferIdx())});
    } while (next.Next(buffers, file->options));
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

void CsvScanner::scan(size_t part, const std::function<bool(CsvChunk&)>& visit) try {
  const State::Part taken = std::move(state_->parts[part]);
  const auto& file = state_->file;
  const CsvScanOptions& options = state_->options;
  duckdb::StringValueScanner scanner(part, file->buffer_manager, file->state_machine, file->error_handler,
                                     file,
                                     /*sniffing=*/false, taken.start, options.chunk_rows);
  const duckdb::CSVIterator& position = scanner.GetIterator();
  duckdb::StringValueResult& result = result_of(scanner);
  CsvChunk chunk{.columns = std::vector<std::vector<std::string_view>>(options.columns)};
  chunk.end_of = [&](size_t row) -> int64_t {
    const auto found = result.line_positions_per_row.find(row);
    if (found == result.line_positions_per_row.end()) return -1;
    return static_cast<int64_t>(found->second.end.GetGlobalPosition(position.buffer_size));
  };
  int64_t last_end = options.start;
  for (idx_t freed = position.GetBufferIdx(); !position.done;) {
    std::optional<Cause> fault = parse_chunk(scanner, result);
    auto rows = static_cast<size_t>(result.number_of_rows);
    while (fault && rows > 0 && chunk.end_of(rows - 1) < 0) --rows;
    // DuckDB does not notice the length of a row that spans more than two of its buffers.
    for (size_t row = 0; options.is_ragged && row < rows + (fault ? 1 : 0); ++row) {
      const int64_t end =
          row < rows ? chunk.end_of(row) : static_cast<int64_t>(position.GetGlobalCurrentPos());
      if (end - last_end > options.max_row_bytes) {
        fault = Cause::kLongRow;
        rows = row;
      }
      last_end = std::max(last_end, end);
    }
    show_cells(result.parse_chunk, rows, chunk);
    if (rows > 0 && !visit(chunk)) return;
    if (fault) throw CsvFault(*fault);
    if (!options.is_ragged) continue;
    result.line_positions_per_row.clear();
    for (; freed + 1 < position.GetBufferIdx(); ++freed) file->buffer_manager->ResetBuffer(freed);
  }
  const std::scoped_lock lock(state_->validator_mutex);
  file->validator.Insert(part, scanner.GetValidationLine());
} catch (const duckdb::Exception& error) {
  throw sql::to_error(duckdb::ErrorData(error));
}

void CsvScanner::verify() const {
  try {
    state_->file->validator.Verify();
  } catch (const duckdb::NotImplementedException&) {
    throw CsvFault(Cause::kIrregular);
  }
}

}  // namespace skipstone::session
