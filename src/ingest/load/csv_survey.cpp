#include "ingest/load/csv_survey.h"

#include <deque>
#include <ranges>

#include "base/text.h"

namespace skipstone::ingest {
namespace {

using session::CsvChunk;

constexpr int64_t kPartBytes = int64_t{4} << 20;

std::vector<std::string_view> split(std::string_view text, std::string_view mark) {
  std::vector<std::string_view> parts;
  for (const auto part : std::views::split(text, mark)) parts.emplace_back(part.begin(), part.end());
  return parts;
}

bool is_total(std::string_view cell) {
  const std::string word = to_lower(trimmed(cell));
  return word.starts_with("total") || word.starts_with("grand total") || word == "sum";
}

// Whether the cell's lines, with the row's other cells before and after them, would be whole rows.
bool holds_rows(const CsvChunk& chunk, size_t row, size_t column, const CsvLayout& layout) {
  const std::string_view cell = chunk.columns[column][row];
  const std::string& delimiter = layout.dialect.delimiter;
  const size_t width = layout.names.size();
  // An escaped quote shows a writer that quotes, and a space after a comma shows prose.
  if (cell.find(layout.dialect.quote) != std::string_view::npos) return false;
  if (!layout.is_spaced && delimiter != "\t" && cell.find(delimiter + " ") != std::string_view::npos)
    return false;
  const std::vector<std::string_view> lines = split(cell, "\n");
  for (size_t line = 0; line < lines.size(); ++line) {
    const size_t first = line == 0 ? column : 0;
    const size_t end = line + 1 == lines.size() ? column + 1 : width;
    std::vector<std::string_view> cells = split(lines[line].substr(0, lines[line].find('\r')), delimiter);
    if (cells.empty() && line > 0 && line + 1 < lines.size()) continue;
    if (cells.empty()) cells.emplace_back();
    if (cells.size() != end - first) return false;
    for (size_t i = first; i < end; ++i) {
      const std::string_view swallowed = trimmed(cells[i - first]);
      const bool is_word = !swallowed.empty() && !is_null_word(swallowed) && !looks_like_data(swallowed);
      if (i != column && is_word && looks_like_data(chunk.columns[i][row])) return false;
    }
  }
  return true;
}

class Surveyor {
 public:
  Surveyor(const ReadJob& job, const CsvOptions& options, const SourceFile& file, CsvSurvey& survey)
      : job_(job), options_(options), file_(file), survey_(survey), width_(survey.layout.names.size()) {
    // One cell of room shows where a row ends. In a single column an empty line must be a row.
    survey.scan = {
        .dialect = survey.layout.dialect, .columns = width_ == 1 ? 1 : width_ + 1, .is_ragged = true};
    if (width_ == 1) survey.scan.null_texts = {""};
  }

  void run(int64_t profiled_rows) {
    if (width_ == 1 || job_.request.skip_footer > 0) find_last_row();
    bool is_regular =
        survey_.row_count == INT64_MAX && !options_.pads_short_rows && options_.dialect.comment == '\0';
    bool ends_early = false;
    survey_.parts = scan([&](const CsvChunk& chunk, size_t row, int64_t number) {
      job_.resources.progress->throw_if_cancelled();
      if (number == survey_.row_count) return false;
      survey_.has_unseen_rows = number >= profiled_rows;
      ends_early = survey_.has_unseen_rows && is_regular;
      if (ends_early) return false;
      if (width_ > 1 && is_blank_row(chunk, row)) {
        survey_.empty_rows.push_back(number);
        is_regular = false;
        return true;
      }
      is_regular &= check(chunk, row);
      if (!survey_.has_unseen_rows) profile(chunk, row);
      return true;
    });
    if (total_ && !survey_.has_unseen_rows)
      survey_.notes.push_back(
          fmt::format("{} looks like a row of totals. --skip-footer 1 leaves it out.", total_->to_string()));
    if (!survey_.empty_rows.empty())
      survey_.notes.push_back(
          fmt::format("{}: empty rows left out: {}.", file_.name, survey_.empty_rows.size()));
    prepare_loading(ends_early);
  }

 private:
  std::vector<CsvPart> scan(const RaggedVisit& visit) {
    return scan_ragged(job_.context, file_, survey_.layout.first_row, kPartBytes, survey_.scan, visit);
  }

  // A guess at where rows start. It cannot mislead: a part that ends between quotes fails to load.
  std::vector<CsvPart> guess_parts() const {
    constexpr int kMostLinesInRow = 1000;
    const char quote = survey_.layout.dialect.quote;
    std::vector<CsvPart> parts;
    for (int64_t start = survey_.layout.first_row, size = file_.size(); start < size;
         start = parts.back().end) {
      int64_t end = std::min(size, file_.next_line(start + kPartBytes));
      if (end - start > kMaxRowBytes) throw session::CsvFault(session::CsvFault::Cause::kLongRow);
      int64_t quotes =
          has_line_ends_in_cells_ ? std::ranges::count(file_.read(start, end - start), quote) : 0;
      for (int line = 0; quotes % 2 == 1 && line < kMostLinesInRow && end < size; ++line) {
        const int64_t line_start = std::exchange(end, file_.next_line(end));
        quotes += std::ranges::count(file_.read(line_start, end - line_start), quote);
      }
      parts.push_back({start, end});
    }
    return parts;
  }

  // Empty lines at the end are no rows, and do not count toward the footer.
  void find_last_row() {
    std::deque<int64_t> last_filled = {-1};
    scan([&](const CsvChunk& chunk, size_t row, int64_t number) {
      job_.resources.progress->throw_if_cancelled();
      if (width_ == 1 ? chunk.end_of(row) < 0 : is_blank_row(chunk, row)) return true;
      last_filled.push_back(number);
      if (std::ssize(last_filled) - 1 > job_.request.skip_footer) last_filled.pop_front();
      return true;
    });
    survey_.row_count = last_filled.front() + 1;
  }

  // Returns whether the row has just as many cells as there are columns.
  bool check(const CsvChunk& chunk, size_t row) const {
    if (width_ == 1) return true;
    const Place place{&file_, chunk.end_of(row)};
    size_t cells = 0;
    size_t filled = 0;
    while (cells < chunk.columns.size() && chunk.columns[cells][row].data() != nullptr) {
      if (!trimmed(chunk.columns[cells++][row]).empty()) filled = cells;
    }
    const CsvLayout& layout = survey_.layout;
    if (filled > width_) {
      fail(ErrorKind::kInvalidInput,
           "{}: the row has {} cells, but there are {} columns. Quote any cell that holds {:?}, name another "
           "separator with --delimiter, or say how many lines are above the header with --skip",
           place.to_string(), cells, width_, layout.dialect.delimiter);
    }
    const auto is_unnamed = [&](const std::string& name) { return layout.has_header && name.empty(); };
    if (!options_.pads_short_rows &&
        !std::ranges::all_of(layout.names | std::views::drop(cells), is_unnamed)) {
      fail(ErrorKind::kInvalidInput,
           "{}: the row has {} of {} cells. Correct it, fill short rows with NULL with --option "
           "null_padding=true, or leave out closing lines with --skip-footer",
           place.to_string(), cells, width_);
    }
    if (!options_.names_quote && swallows_rows(chunk, row, layout)) {
      int64_t first_line = place.line();
      for (const auto& column : chunk.columns) first_line -= std::ranges::count(column[row], '\n');
      fail(ErrorKind::kInvalidInput,
           "{} line {}: a quote starts a cell that ends on line {}, though the lines look like rows of their "
           "own. "
           "If quotes are plain text in this file, use --option quote=; if it is one cell, --option "
           "'quote=\"'",
           file_.name, first_line, place.line());
    }
    return cells == width_;
  }

  void profile(const CsvChunk& chunk, size_t row) {
    const Place place{&file_, chunk.end_of(row)};
    for (size_t i = 0; i < width_; ++i) {
      std::string_view cell = chunk.columns[i][row];
      has_line_ends_in_cells_ |= cell.find('\n') != std::string_view::npos;
      if (survey_.layout.is_spaced && i > 0 && cell.starts_with(' ')) cell.remove_prefix(1);
      if (std::ranges::count(options_.null_texts, cell) == 0) survey_.profiles[i].add(cell, place);
    }
    total_ = is_total(chunk.columns[0][row]) ? std::optional(place) : std::nullopt;
  }

  void prepare_loading(bool is_regular) {
    session::CsvScanOptions& scan = survey_.scan;
    scan.is_ragged = !is_regular;
    if (is_regular) {
      scan.columns = width_;
      survey_.parts = guess_parts();
    }
    scan.allows_quoted_nulls = options_.allows_quoted_nulls;
    scan.null_texts = options_.null_texts;
    scan.null_texts.emplace_back();
    for (size_t i = 0, count = scan.null_texts.size(); survey_.layout.is_spaced && i < count; ++i)
      scan.null_texts.push_back(" " + scan.null_texts[i]);
  }

  const ReadJob& job_;
  const CsvOptions& options_;
  const SourceFile& file_;
  CsvSurvey& survey_;
  size_t width_;
  bool has_line_ends_in_cells_ = false;
  std::optional<Place> total_;  // the last row, if it looks like one of totals
};

}  // namespace

bool is_blank_row(const CsvChunk& chunk, size_t row) {
  return std::ranges::all_of(chunk.columns, [&](const auto& column) { return trimmed(column[row]).empty(); });
}

bool swallows_rows(const CsvChunk& chunk, size_t row, const CsvLayout& layout) {
  const size_t width = layout.names.size();
  for (size_t column = 0; column < width; ++column) {
    // A row has as many separators and line ends as cells, so most cells are too short to search.
    const std::string_view cell = chunk.columns[column][row];
    if (cell.size() >= width && cell.find('\n') != std::string_view::npos &&
        holds_rows(chunk, row, column, layout))
      return true;
  }
  return false;
}

CsvSurvey survey_csv(const ReadJob& job, const CsvOptions& options, const SourceFile& file,
                     int64_t profiled_rows) {
  std::vector<std::string> known_columns;
  if (job.table != nullptr) {
    for (const iceberg::Field& field : job.table->fields) known_columns.push_back(field.name);
  }
  CsvSurvey survey{.has_unseen_rows = false};
  survey.layout = job.csv_layout ? *job.csv_layout
                                 : find_csv_layout(job.context, file, options, known_columns, survey.notes);
  const std::vector<std::string>& names = survey.layout.names;
  if (names.empty()) {
    survey.notes.push_back(fmt::format("{} is empty.", file.name));
    return survey;
  }
  const Conventions conventions = job.conventions();
  for (size_t i = 0; i < names.size(); ++i)
    survey.profiles.emplace_back(names[i].empty() ? fmt::format("column{}", i) : names[i],
                                 conventions.date_formats);
  Surveyor(job, options, file, survey).run(profiled_rows);
  return survey;
}

}  // namespace skipstone::ingest
