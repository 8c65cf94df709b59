#include "session/csv_scanner.h"

#include <duckdb/common/vector/flat_vector.hpp>
#include <duckdb/execution/operator/csv_scanner/csv_file_scanner.hpp>
#include <duckdb/execution/operator/csv_scanner/string_value_scanner.hpp>
#include <duckdb/function/table/read_csv.hpp>
#include <filesystem>

#include "sql/convert/errors.h"

namespace skipstone::session {
namespace {

using duckdb::CSVState;
using duckdb::idx_t;
using Cause = CsvFault::Cause;

// Shows some bytes of a file as a file of one buffer.
class Piece final : public duckdb::CSVBufferManager {
 public:
  Piece(duckdb::ClientContext& context, const duckdb::CSVReaderOptions& options,
        const duckdb::OpenFileInfo& file, idx_t start, idx_t size)
      : CSVBufferManager(context, options, file, true, duckdb::ReadCSV::OpenCSV(file, options, context)) {
    cached_buffers = {duckdb::make_shared_ptr<duckdb::CSVBuffer>(context, size, size, start, 0, true)};
    bool has_seeked = false;
    pinned_ = cached_buffers[0]->Pin(*file_handle, has_seeked);
  }

  duckdb::shared_ptr<duckdb::CSVBufferHandle> GetBuffer(idx_t index) override {
    return index == 0 ? pinned_ : nullptr;
  }
  duckdb::CSVBufferResidency GetBufferResidency(
      idx_t index, duckdb::shared_ptr<duckdb::CSVBufferHandle>& handle) override {
    handle = GetBuffer(index);
    return handle ? duckdb::CSVBufferResidency::IN_MEMORY : duckdb::CSVBufferResidency::END_OF_FILE;
  }
  bool Done() const override { return true; }
  void ResetBuffer(idx_t /*index*/) override {}
  void ResetBufferManager() override {}

 private:
  duckdb::shared_ptr<duckdb::CSVBufferHandle> pinned_;
};

duckdb::CSVReaderOptions reader_options(const CsvScanOptions& given, idx_t size) {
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
  options.maximum_line_size = options.buffer_size_option = size + 1;
  options.dialect_options.header = true;  // which here only keeps it from dropping a first cell's U+FEFF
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

void scan_csv(duckdb::ClientContext& context, const std::string& path, int64_t start, int64_t end,
              const CsvScanOptions& options, const std::function<bool(CsvChunk&)>& visit) try {
  constexpr size_t kChunkCells = size_t{1} << 20;
  if (start >= end) return;
  const auto size = static_cast<idx_t>(end - start);
  const duckdb::OpenFileInfo location(std::filesystem::absolute(path).string());
  const duckdb::CSVReaderOptions settings = reader_options(options, size);
  duckdb::CSVSchema no_schema;
  const auto file = duckdb::make_shared_ptr<duckdb::CSVFileScan>(
      context, location, settings, duckdb::MultiFileOptions(), duckdb::vector<duckdb::Identifier>(),
      duckdb::vector<duckdb::LogicalType>(), no_schema, /*per_file_single_threaded=*/true,
      duckdb::make_shared_ptr<Piece>(context, settings, location, start, size));
  auto& dialect = file->options.dialect_options.state_machine_options;
  // So either character ends a line, and CRLF is a line and an empty one. In one column that would be a row.
  if (options.columns > 1) dialect.new_line = duckdb::NewLineIdentifier::NOT_SET;
  duckdb::StateMachine transitions = duckdb::CSVStateMachineCache::Get(context).Get(dialect);
  adjust_transitions(transitions, options.dialect);
  duckdb::StringValueScanner scanner(
      0, file->buffer_manager, duckdb::make_shared_ptr<duckdb::CSVStateMachine>(transitions, file->options),
      file->error_handler, file, /*sniffing=*/false, {},
      std::clamp<size_t>(kChunkCells / options.columns, 2, options.chunk_rows));
  duckdb::StringValueResult& result = result_of(scanner);
  CsvChunk chunk{.columns = std::vector<std::vector<std::string_view>>(options.columns)};
  chunk.end_of = [&](size_t row) -> int64_t {
    const auto found = result.line_positions_per_row.find(row);
    return found == result.line_positions_per_row.end()
               ? -1
               : start + static_cast<int64_t>(found->second.end.buffer_pos);
  };
  while (!scanner.FinishedIterator()) {
    const std::optional<Cause> fault = parse_chunk(scanner, result);
    auto rows = static_cast<size_t>(result.number_of_rows);
    while (fault && rows > 0 && chunk.end_of(rows - 1) < 0) --rows;
    show_cells(result.parse_chunk, rows, chunk);
    if (rows > 0 && !visit(chunk)) return;
    if (fault) throw CsvFault(*fault);
    if (options.is_ragged) result.line_positions_per_row.clear();  // only then has a row none of its own
  }
} catch (const duckdb::Exception& error) {
  throw sql::to_error(duckdb::ErrorData(error));
}

}  // namespace skipstone::session
