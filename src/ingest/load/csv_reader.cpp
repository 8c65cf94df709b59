// CSV and TSV. DuckDB is told everything about a file, and reads each cell as text: its own detection would
// pass over rows, and guess at dates. A file that its strict reader would refuse is read from a cleaned copy.
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "ingest/load/reader.h"
#include "ingest/load/text_columns.h"

namespace skipstone::sql {
namespace {

using ingest::CellRule;
using ingest::ColumnProfile;
using ingest::CsvLayout;
using ingest::CsvRows;

constexpr size_t kDefaultLineBytes = 2'000'000;  // DuckDB's

// With any other option, or a separator of several characters, the whole job is DuckDB's.
const std::set<std::string> kOwnOptions = {
    "all_varchar",  "comment",  "compression", "dateformat", "decimal_separator",
    "delim",        "encoding", "escape",      "header",     "names",
    "null_padding", "quote",    "skip",        "thousands",  "timestampformat"};
const std::set<std::string> kPassedOptions = {"allow_quoted_nulls", "buffer_size", "max_line_size",
                                              "parallel"};

std::string unescaped_tab(const std::string& text) { return text == "\\t" || text == "tab" ? "\t" : text; }
std::string character_sql(char c) { return quote_string(c == '\0' ? "" : std::string(1, c)); }

bool is_on(const std::string& name, const std::string& text) {
  const std::optional<bool> value = ingest::parse_boolean(text);
  if (!value) fail(ErrorKind::kInvalidInput, "The option {} must be true or false", name);
  return *value;
}

bool is_total(std::string_view cell) {
  const std::string word = to_lower(ingest::trimmed(cell));
  return word.starts_with("total") || word.starts_with("grand total") || word == "sum";
}

struct Survey {
  const SourceFile* file = nullptr;
  CsvLayout layout;
  std::vector<ColumnProfile> profiles;
  std::vector<std::string> notes;
  bool is_complete = false;
  bool crlf = false;
  size_t longest_row = 0;
  std::string path;  // that DuckDB reads: the file, or a copy
  bool is_cleaned = false;
};

// Files with the same columns that DuckDB can read with the same options.
struct Group {
  std::vector<const Survey*> surveys;
  std::vector<ColumnProfile> profiles;
  ingest::Conventions conventions;
  std::vector<CellRule> rules;

  const Survey& first() const { return *surveys.front(); }
  bool is_dropped(size_t column) const {
    return first().layout.named_by_header && first().layout.names[column].empty() &&
           profiles[column].is_empty();
  }
};

class CsvReader final : public Reader {
 public:
  explicit CsvReader(const ReadJob& job)
      : job_(job),
        options_(csv_options_of(job.request)),
        conventions_(conventions_of(job)),
        surveys_(job.files.size()) {
    if (job.table == nullptr) return;
    for (const iceberg::Field& field : job.table->fields) known_columns_.push_back(field.name);
  }

  SourcePlan plan(Depth depth) override {
    const auto count = static_cast<int64_t>(surveys_.size());
    const int64_t rows = depth == Depth::kAllRows ? INT64_MAX : first_rows_of_each(surveys_.size());
    job_.resources.progress->begin("Examining files", count);
    parallel_for(job_.resources.workers(), surveys_.size(), [&](size_t i) {
      if (!surveys_[i].is_complete) survey(job_.files[i], rows, surveys_[i]);
      job_.resources.progress->advance(1);
    });
    SourcePlan plan;
    for (const Survey& survey : surveys_)
      plan.notes.insert(plan.notes.end(), survey.notes.begin(), survey.notes.end());
    form_groups();
    choose_rules(plan.notes);
    for (const Group& group : groups_) plan.queries.push_back(query_of(group));
    if (groups_.size() == 1) plan.conventions = groups_.front().conventions;
    return plan;
  }

  bool has_unseen_rows() const override { return !std::ranges::all_of(surveys_, &Survey::is_complete); }

  void explain_failure() override {
    for (const Group& group : groups_) {
      for (const Survey* survey : group.surveys) {
        for (CsvRows rows(*survey->file, survey->layout, options_); rows.next();) {
          job_.resources.progress->throw_if_cancelled();
          for (size_t i = 0; i < group.rules.size(); ++i) {
            check_cell(job_, group.profiles[i].name(), group.rules[i], rows.cell(i), rows.place());
          }
        }
      }
    }
  }

 private:
  void survey(const SourceFile& file, int64_t most_rows, Survey& survey) const {
    survey = {.file = &file, .path = survey.path, .is_cleaned = survey.is_cleaned};
    survey.layout = job_.request.csv_layout ? *job_.request.csv_layout
                                            : find_csv_layout(file, options_, known_columns_, survey.notes);
    const std::vector<std::string>& names = survey.layout.names;
    if (names.empty()) {
      survey.notes.push_back(fmt::format("{} is empty.", file.name));
      survey.is_complete = true;
      return;
    }
    for (size_t i = 0; i < names.size(); ++i) {
      survey.profiles.emplace_back(names[i].empty() ? fmt::format("column{}", i) : names[i],
                                   conventions_.moment_parser);
    }
    CsvRows rows(file, survey.layout, options_);
    std::optional<ingest::Place> total;
    for (int64_t row = 0; row < most_rows; ++row) {
      survey.is_complete = !rows.next();
      if (survey.is_complete) break;
      job_.resources.progress->throw_if_cancelled();
      for (size_t i = 0; i < names.size(); ++i) survey.profiles[i].add(rows.cell(i), rows.place());
      total = is_total(rows.cell(0)) ? std::optional(rows.place()) : std::nullopt;
    }
    if (total && survey.is_complete) {
      survey.notes.push_back(
          fmt::format("{} looks like a row of totals. --skip-footer 1 leaves it out.", total->to_string()));
    }
    survey.crlf = rows.records().ends_lines_with_crlf();
    survey.longest_row = rows.longest_row();
    int64_t empty_rows = rows.empty_rows();
    if (rows.needs_cleaning() && !survey.is_cleaned) {
      empty_rows = write_cleaned_copy(survey);
    } else if (survey.path.empty()) {
      survey.path = rows.records().is_native() ? file.path : job_.scratch.new_file(file.name);
      if (survey.path != file.path) write_plain_copy(file, survey.path);
    }
    if (empty_rows > 0)
      survey.notes.push_back(fmt::format("{}: empty rows left out: {}.", file.name, empty_rows));
  }

  int64_t write_cleaned_copy(Survey& survey) const {
    const std::string path = job_.scratch.new_file(survey.file->name);
    ingest::TextSink sink(path);
    // Being a header, this line shields the first row from what DuckDB does at a file's start.
    sink.write(fmt::format("x{}\n", std::string(survey.layout.names.size() - 1, ',')));
    CsvRows rows(*survey.file, survey.layout, options_);
    for (std::string line; rows.next(); line.clear()) {
      job_.resources.progress->throw_if_cancelled();
      rows.append_to(line);
      sink.write(line);
    }
    sink.close();
    survey.path = path;
    survey.is_cleaned = true;
    return rows.empty_rows();
  }

  void form_groups() {
    groups_.clear();
    for (const Survey& survey : surveys_) {
      if (survey.layout.names.empty()) continue;
      const auto group = std::ranges::find_if(groups_, [&](const Group& other) {
        const Survey& first = other.first();
        return first.layout == survey.layout && first.is_cleaned == survey.is_cleaned &&
               first.crlf == survey.crlf;
      });
      if (group == groups_.end()) {
        groups_.push_back({.surveys = {&survey}, .profiles = survey.profiles});
        continue;
      }
      group->surveys.push_back(&survey);
      for (size_t i = 0; i < survey.profiles.size(); ++i) group->profiles[i].merge(survey.profiles[i]);
    }
    for (Group& group : groups_) {
      ingest::Conventions given = conventions_;
      given.may_be_european = group.first().layout.syntax.delimiter == ';';
      group.conventions = ColumnProfile::settle(group.profiles, given);
    }
  }

  // By lower-case name, for the columns that are free and hold a value.
  std::map<std::string, iceberg::Type> infer_types(std::vector<std::string>& notes) const {
    const std::optional<std::string> all_text = job_.option("all_varchar");
    std::map<std::string, iceberg::Type> types;
    if (all_text && is_on("all_varchar", *all_text)) return types;
    for (const Group& group : groups_) {
      for (const ColumnProfile& profile : group.profiles) {
        if (wanted_type(job_, profile.name()) != nullptr || !profile.has_values()) continue;
        const iceberg::Type type = profile.infer_type(group.conventions, notes);
        iceberg::Type& common = types.emplace(to_lower(profile.name()), type).first->second;
        common = ingest::common_text_type(common, type);
      }
    }
    return types;
  }

  void choose_rules(std::vector<std::string>& notes) {
    const std::map<std::string, iceberg::Type> inferred = infer_types(notes);
    std::vector<std::string> without_values;
    for (Group& group : groups_) {
      for (const ColumnProfile& profile : group.profiles) {
        const iceberg::Type* type = wanted_type(job_, profile.name());
        if (const auto found = inferred.find(to_lower(profile.name())); found != inferred.end())
          type = &found->second;
        CellRule rule = type == nullptr ? CellRule{} : make_rule(job_, profile, *type, group.conventions);
        rule.expects_nothing = type == nullptr && profile.is_empty();
        if (type == nullptr && !rule.expects_nothing && !profile.has_values() && has_unseen_rows()) {
          fail(ErrorKind::kInvalidInput, "The first rows do not show the type of column {}", profile.name());
        }
        if (const auto note = profile.null_word_note(); note && !rule.is_text()) notes.push_back(*note);
        if (rule.expects_nothing && !group.is_dropped(group.rules.size()))
          without_values.push_back(profile.name());
        group.rules.push_back(std::move(rule));
      }
    }
    note_columns_without_values(std::move(without_values), notes);
  }

  SourceQuery query_of(const Group& group) const {
    SourceQuery query;
    std::vector<std::string> declared;
    std::vector<std::string> blanks;
    std::string misplaced;
    for (size_t i = 0; i < group.rules.size(); ++i) {
      const std::string cell = fmt::format("c{}", i);
      declared.push_back(fmt::format("'{}': 'VARCHAR'", cell));
      blanks.push_back(fmt::format("({0} IS NULL OR {0} < '!')", cell));  // or starts with a space
      if (group.is_dropped(i)) {
        misplaced += fmt::format(" OR {} <> ''", cell);
      } else {
        query.columns.push_back(read_by_rule(job_, group.profiles[i].name(), cell, group.rules[i]));
      }
    }
    std::vector<std::string> paths;
    size_t longest_row = 0;
    for (const Survey* survey : group.surveys) {
      paths.push_back(survey->path);
      query.files.push_back(survey->file);
      longest_row = std::max(longest_row, survey->longest_row);
    }
    std::map<std::string, std::string> options = syntax_options(group.first());
    options["columns"] = fmt::format("{{{}}}", fmt::join(declared, ", "));
    // Quoting at most doubles a row.
    if (2 * longest_row > kDefaultLineBytes) options["max_line_size"] = std::to_string(2 * longest_row);
    std::map<std::string, std::string> passed = job_.request.reader_options;
    std::erase_if(passed, [](const auto& option) { return !kPassedOptions.contains(option.first); });
    query.from = reader_call("read_csv", paths, options, passed);
    if (has_unseen_rows()) {
      const std::string empty =
          group.first().is_cleaned ? "false" : fmt::to_string(fmt::join(blanks, " AND "));
      query.from +=
          fmt::format(" WHERE CASE WHEN {}{} THEN error('A row is unlike the first ones') ELSE true END",
                      empty, misplaced);
    }
    return query;
  }

  std::map<std::string, std::string> syntax_options(const Survey& survey) const {
    const ingest::CsvSyntax syntax = survey.is_cleaned ? ingest::CsvSyntax{} : survey.layout.syntax;
    std::string nulls = "''";
    if (!survey.is_cleaned) {
      for (const std::string& text : options_.null_texts) nulls += ", " + quote_string(text);
    }
    return {{"auto_detect", "false"},
            {"compression", "'none'"},
            {"delim", character_sql(syntax.delimiter)},
            {"quote", character_sql(syntax.quote)},
            {"escape", character_sql(syntax.escape)},
            {"new_line", survey.crlf && !survey.is_cleaned ? R"('\r\n')" : R"('\n')"},
            {"header", survey.is_cleaned || survey.layout.starts_with_header ? "true" : "false"},
            {"nullstr", "[" + nulls + "]"}};
  }

  const ReadJob& job_;
  ingest::CsvOptions options_;
  ingest::Conventions conventions_;
  std::vector<std::string> known_columns_;
  std::vector<Survey> surveys_;
  std::vector<Group> groups_;
};

// For options that only DuckDB knows the meaning of.
class DetectingCsvReader final : public Reader {
 public:
  DetectingCsvReader(const ReadJob& job, std::string option) : job_(job), option_(std::move(option)) {}

  SourcePlan plan(Depth /*depth*/) override {
    SourceQuery query;
    std::vector<std::string> paths;
    for (const SourceFile& file : job_.files) {
      paths.push_back(file.path);
      query.files.push_back(&file);
    }
    std::map<std::string, std::string> options = {{"sample_size", "-1"}};
    std::vector<std::string> nulls = {"''"};
    for (const std::string& text : job_.request.null_texts) nulls.push_back(quote_string(text));
    options["nullstr"] = fmt::format("[{}]", fmt::join(nulls, ", "));
    query.from = reader_call("read_csv", paths, options, job_.request.reader_options);
    query.columns = columns_of(job_.session.context(), query.from);
    SourcePlan plan{
        {query},
        {fmt::format("With the option {}, DuckDB's own detection chose the layout and the types.", option_)}};
    if (job_.option("ignore_errors") || job_.option("store_rejects"))
      plan.notes.emplace_back("It may have left out rows that it could not read.");
    return plan;
  }

 private:
  const ReadJob& job_;
  std::string option_;
};

}  // namespace

ingest::CsvOptions csv_options_of(const LoadRequest& request) {
  ingest::CsvOptions options{.skip_footer = request.skip_footer, .null_texts = request.null_texts};
  for (const auto& [name, text] : request.reader_options) {
    const std::string value = unescaped_tab(text);
    const char character = value.empty() ? '\0' : value.front();
    if (name == "delim") options.syntax.delimiter = character;
    if (name == "comment") options.syntax.comment = character;
    if (name == "escape") options.syntax.escape = character;
    if (name == "quote") options.syntax.quote = character;
    if (name == "header") options.header = is_on(name, text);
    if (name == "null_padding") options.pad_short_rows = is_on(name, text);
    if (name == "skip") {
      const std::optional<Value> lines = CellRule{.type = {.id = iceberg::TypeId::kLong}}.read(text);
      if (!lines || lines->is_null() || lines->as_integer() < 0)
        fail(ErrorKind::kInvalidInput, "skip must be a number of lines");
      options.skip = lines->as_integer();
    }
    if (name == "names") {
      const duckdb::Value list = duckdb::Value(text.starts_with('[') ? text : "[" + text + "]")
                                     .DefaultCastAs(duckdb::LogicalType::LIST(duckdb::LogicalType::VARCHAR));
      for (const duckdb::Value& item : duckdb::ListValue::GetChildren(list))
        options.names.push_back(item.ToString());
    }
  }
  if (!request.reader_options.contains("escape")) options.syntax.escape = options.syntax.quote;
  return options;
}

std::unique_ptr<Reader> make_csv_reader(const ReadJob& job) {
  for (const auto& [name, text] : job.request.reader_options) {
    const bool is_character = name == "delim" || name == "quote" || name == "escape" || name == "comment";
    if ((is_character && unescaped_tab(text).size() > 1) ||
        (!kOwnOptions.contains(name) && !kPassedOptions.contains(name))) {
      return std::make_unique<DetectingCsvReader>(job, name);
    }
  }
  return std::make_unique<CsvReader>(job);
}

}  // namespace skipstone::sql
