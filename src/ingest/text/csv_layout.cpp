#include "ingest/text/csv_layout.h"

#include <algorithm>
#include <map>
#include <set>
#include <span>

#include "base/error.h"
#include "base/text.h"

namespace skipstone::ingest {
namespace {

constexpr size_t kHeadRecords = 200;
constexpr size_t kMostLinesAbove = 30;
constexpr std::string_view kDelimiters = "\t;|,";  // of two that fit alike, the earlier is the rarer in text

using Head = std::vector<CsvRecord>;

// As far as it can be read in this syntax.
Head read_head(const InputFile& file, CsvSyntax syntax, int64_t skip, std::optional<Error>& error) {
  CsvRecords records(file, syntax);
  records.skip_lines(skip);
  Head head;
  try {
    for (CsvRecord record; head.size() < kHeadRecords && records.next(record);) head.push_back(record);
  } catch (const Error& stopped) {
    error = stopped;
  }
  return head;
}

// How many records have the commonest width of two or more, and that width.
std::pair<size_t, size_t> agreement(const Head& head) {
  std::map<size_t, size_t> counts;
  std::pair<size_t, size_t> best{0, 1};
  for (const CsvRecord& record : head) {
    if (record.size() > 1) best = std::max(best, {++counts[record.size()], record.size()});
  }
  return best;
}

char find_delimiter(const InputFile& file, CsvSyntax syntax, int64_t skip) {
  std::pair<size_t, size_t> best{0, 1};
  char chosen = to_lower(file.name).find(".tsv") == std::string::npos ? ',' : '\t';
  for (const char delimiter : kDelimiters) {
    syntax.delimiter = delimiter;
    std::optional<Error> error;
    const Head head = read_head(file, syntax, skip, error);
    const auto score = agreement(head);
    const auto first = std::ranges::find_if_not(head, &CsvRecord::is_blank);
    const bool is_stray = first != head.end() && first->size() == 1 &&
                          score.first * 2 < head.size() - std::ranges::count_if(head, &CsvRecord::is_blank);
    if (score > best && !is_stray) {
      best = score;
      chosen = delimiter;
    }
  }
  return chosen;
}

// Excel's "sep=;" line.
char declared_delimiter(const InputFile& file) {
  TextStream stream(file);
  const std::string_view text = stream.read();
  const bool declared =
      text.size() > 5 && to_lower(text.substr(0, 4)) == "sep=" && (text[5] == '\n' || text[5] == '\r');
  return declared ? text[4] : '\0';
}

bool looks_like_data(std::string_view cell) {
  cell = trimmed(cell);
  if (std::ranges::none_of(cell, is_digit)) return false;
  return parse_number(cell, '.') || parse_number(cell, ',') || parse_moment(cell, DateOrder::kDayFirst) ||
         parse_moment(cell, DateOrder::kMonthFirst) || parse_time(cell);
}

bool has_data_cell(const CsvRecord& record) {
  for (size_t i = 0; i < record.size(); ++i) {
    if (looks_like_data(record[i])) return true;
  }
  return false;
}

// Whether the first record has a word above a column of numbers or dates.
bool names_a_typed_column(std::span<const CsvRecord> records) {
  for (size_t i = 0; i < records.front().size(); ++i) {
    const std::string_view top = trimmed(records.front()[i]);
    if (top.empty() || is_null_word(top) || looks_like_data(top)) continue;
    const auto typed = std::ranges::count_if(records.subspan(1), [&](const CsvRecord& record) {
      return i < record.size() && looks_like_data(record[i]);
    });
    if (typed > 0 && static_cast<size_t>(typed) * 2 >= records.size() - 1) return true;
  }
  return false;
}

bool names_known_columns(const CsvRecord& record, const std::vector<std::string>& known) {
  size_t matches = 0;
  for (size_t i = 0; i < record.size(); ++i) {
    const auto same = [&](const std::string& name) { return equals_ignoring_case(name, trimmed(record[i])); };
    matches += std::ranges::any_of(known, same) ? 1 : 0;
  }
  return matches * 2 > record.filled();
}

// The first record that is no title, note or empty row: those are much narrower than the table.
size_t find_table_start(const Head& head) {
  size_t widest = 0;
  const size_t usual = agreement(head).second;
  for (const CsvRecord& record : head) widest = std::max(widest, std::min(record.filled(), usual));
  size_t start = 0;
  for (size_t i = 0; i < std::min(head.size(), kMostLinesAbove); ++i) {
    const size_t filled = head[i].filled();
    const bool names_all_but_an_index =
        i == start && filled + 1 == head[i].size() && trimmed(head[i][0]).empty();
    if (filled > 0 && (filled >= widest || names_all_but_an_index)) break;
    if (filled == 0 || (i == start && filled * 2 <= widest)) start = i + 1;
  }
  return start < head.size() ? start : 0;
}

bool is_spaced(const CsvRecord& header) {
  size_t spaced = 0;
  for (size_t i = 1; i < header.size(); ++i) {
    if (header.quoted[i] || header[i].empty()) continue;
    if (header[i].front() != ' ') return false;
    ++spaced;
  }
  return spaced > 0;
}

void make_distinct(std::vector<std::string>& names, const InputFile& file, std::vector<std::string>& notes) {
  std::set<std::string> taken;
  for (const std::string& name : names) taken.insert(to_lower(name));
  std::set<std::string> seen;
  for (std::string& name : names) {
    if (name.empty() || seen.insert(to_lower(name)).second) continue;
    int copy = 1;
    while (!taken.insert(to_lower(fmt::format("{}_{}", name, copy))).second) ++copy;
    notes.push_back(
        fmt::format("{} names two columns {}: the later one is {}_{}.", file.name, name, name, copy));
    name = fmt::format("{}_{}", name, copy);
  }
}

std::vector<std::string> names_of(const CsvRecord& first, bool has_header, const CsvOptions& options,
                                  const std::vector<std::string>& known, const InputFile& file) {
  if (options.names.size() > first.size() && !options.pad_short_rows) {
    fail(ErrorKind::kInvalidInput, "{} line {}: {} names are given for {} columns", file.name, first.line,
         options.names.size(), first.size());
  }
  std::vector<std::string> names = options.names;
  const bool by_position = !has_header && names.empty();
  for (size_t i = names.size(); i < first.size(); ++i) {
    names.emplace_back(has_header ? trimmed(first[i]) : by_position && i < known.size() ? known[i] : "");
  }
  if (by_position && first.size() < known.size()) {
    fail(ErrorKind::kInvalidInput,
         "{} has no header and {} columns, while the table has {}. Name them with --option names=a,b,c",
         file.name, first.size(), known.size());
  }
  return names;
}

}  // namespace

CsvLayout find_csv_layout(const InputFile& file, const CsvOptions& options,
                          const std::vector<std::string>& known_columns, std::vector<std::string>& notes) {
  CsvLayout layout{.syntax = options.syntax, .lines_above = options.skip.value_or(0)};
  char& delimiter = layout.syntax.delimiter;
  if (const char declared = options.skip ? '\0' : declared_delimiter(file); declared != '\0') {
    layout.lines_above = 1;
    if (delimiter == '\0') delimiter = declared;
  }
  if (delimiter == '\0') delimiter = find_delimiter(file, layout.syntax, layout.lines_above);

  std::optional<Error> error;
  const Head head = read_head(file, layout.syntax, layout.lines_above, error);
  if (error) throw Error(*error);
  const size_t first_filled = std::ranges::find_if_not(head, &CsvRecord::is_blank) - head.begin();
  if (first_filled == head.size() && head.size() < kHeadRecords) return layout;
  if (first_filled == head.size()) {
    fail(ErrorKind::kInvalidInput, "{} starts with {} empty rows. Pass over them with --skip", file.name,
         head.size());
  }

  const bool says_no_header = options.header == false || (!options.header && !options.names.empty());
  const size_t start =
      options.skip || says_no_header ? first_filled : std::max(first_filled, find_table_start(head));
  const std::span<const CsvRecord> table = std::span(head).subspan(start);
  const CsvRecord& first = table.front();
  if (first.text.find('\0') != std::string::npos) {
    fail(ErrorKind::kInvalidInput,
         "{} line {} holds a NUL byte. If the file is text, name its encoding, as in --encoding utf-16le",
         file.name, first.line);
  }
  const bool is_known = names_known_columns(first, options.names.empty() ? known_columns : options.names);
  const bool is_surely_header = is_known || (options.names.empty() && names_a_typed_column(table));
  if (start > first_filled) {
    if (!is_known && (has_data_cell(first) || (!is_surely_header && !head[start - 1].is_blank()))) {
      fail(ErrorKind::kInvalidInput,
           "{} line {} has fewer cells than line {}, and either may be the header. Say how many lines are "
           "above "
           "the header with --skip, or name the separator with --delimiter",
           file.name, head[first_filled].line, first.line);
    }
    notes.push_back(fmt::format("{}: the header is on line {}, and what is above it was not loaded.",
                                file.name, first.line));
  }
  if (!options.header && options.names.empty() && !is_surely_header && has_data_cell(first)) {
    fail(ErrorKind::kInvalidInput,
         "{} line {} holds numbers or dates, so it may be data rather than the column names. Say which: "
         "--header "
         "or --no-header",
         file.name, first.line);
  }
  layout.lines_above = first.line - file.lines_before - 1;
  const bool has_header = options.header.value_or(options.names.empty() || is_known);
  layout.named_by_header = layout.starts_with_header = has_header;
  layout.spaced = has_header && is_spaced(first);
  layout.names = names_of(first, has_header, options, known_columns, file);
  make_distinct(layout.names, file, notes);
  return layout;
}

CsvRows::CsvRows(const InputFile& file, const CsvLayout& layout, const CsvOptions& options)
    : file_(file),
      layout_(layout),
      options_(options),
      records_(file, layout.syntax),
      needs_cleaning_(layout.spaced || layout.names.size() == 1 || options.skip_footer > 0 ||
                      layout.syntax.comment != '\0') {
  records_.skip_lines(layout.lines_above);
  if (layout.starts_with_header && records_.next(record_)) {
    longest_row_ = record_.text.size() + 3 * record_.size();
    needs_cleaning_ |= record_.size() != layout.names.size();
  }
}

// Leaves the next row that is not in the footer in `record_`.
bool CsvRows::read_ahead() {
  const bool keeps_empty_rows = layout_.names.size() == 1;
  while (filled_ahead_ <= options_.skip_footer) {
    if (!records_.next(record_)) return false;
    if (trimmed(record_.text).empty()) {
      if (keeps_empty_rows) {
        ahead_.push_back(record_);
        filled_ahead_ += record_.quoted.front() ? 1 : 0;
      } else if (record_.size() > 1 || !record_.text.empty()) {
        needs_cleaning_ = true;
        empty_rows_ += record_.size() > 1 ? 1 : 0;
      }
    } else if (ahead_.empty() && options_.skip_footer == 0) {
      return true;
    } else {
      ahead_.push_back(record_);
      ++filled_ahead_;
    }
  }
  record_ = std::move(ahead_.front());
  ahead_.pop_front();
  if (!trimmed(record_.text).empty() || record_.quoted.front()) --filled_ahead_;
  return true;
}

void CsvRows::check_width() {
  const size_t width = layout_.names.size();
  if (record_.size() == width) return;
  needs_cleaning_ = true;
  if (record_.size() < width) {
    const auto unnamed = [](const std::string& name) { return name.empty(); };
    const bool lacks_only_unnamed =
        layout_.named_by_header &&
        std::ranges::all_of(std::span(layout_.names).subspan(record_.size()), unnamed);
    if (options_.pad_short_rows || lacks_only_unnamed) return;
    fail(ErrorKind::kInvalidInput,
         "{}: the row has {} of {} cells. Correct it, fill short rows with NULL with --option "
         "null_padding=true, "
         "or leave out closing lines with --skip-footer",
         place().to_string(), record_.size(), width);
  }
  if (trimmed(std::string_view(record_.text).substr(record_.ends[width - 1])).empty()) return;
  fail(ErrorKind::kInvalidInput,
       "{}: the row has {} cells, but there are {} columns. Quote any cell that holds {:?}, name another "
       "separator "
       "with --delimiter, or say how many lines are above the header with --skip",
       place().to_string(), record_.size(), width, layout_.syntax.delimiter);
}

bool CsvRows::next() {
  if (!read_ahead()) return false;
  check_width();
  longest_row_ = std::max(longest_row_, record_.text.size() + 3 * record_.size());
  return true;
}

std::string_view CsvRows::cell(size_t column) const {
  if (column >= record_.size()) return {};
  std::string_view text = record_[column];
  if (layout_.spaced && column > 0 && !record_.quoted[column] && text.starts_with(' ')) text.remove_prefix(1);
  return std::ranges::find(options_.null_texts, text) == options_.null_texts.end() ? text
                                                                                   : std::string_view();
}

void CsvRows::append_to(std::string& line) const {
  for (size_t column = 0; column < layout_.names.size(); ++column) {
    if (column > 0) line.push_back(',');
    const std::string_view text = cell(column);
    const bool is_quoted_empty = column < record_.size() && record_.quoted[column] && record_[column].empty();
    if (is_quoted_empty || text.find_first_of(",\"\r\n") != std::string_view::npos) {
      line += quote_identifier(text);
    } else {
      line += text;
    }
  }
  line.push_back('\n');
}

}  // namespace skipstone::ingest
