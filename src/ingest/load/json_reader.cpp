// JSON lines, or one array of objects. DuckDB finds the columns and their nesting from every record. Values
// at the top level are then read as text, so that they pass the same checks as the cells of a CSV file.
#include <duckdb/common/type_visitor.hpp>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "ingest/load/reader.h"
#include "ingest/load/text_columns.h"
#include "ingest/text/json_keys.h"
#include "sql/convert/errors.h"
#include "sql/convert/types.h"

namespace skipstone::sql {
namespace {

using duckdb::LogicalType;
using duckdb::LogicalTypeId;
using ingest::CellRule;
using ingest::ColumnProfile;

const std::set<std::string> kOwnOptions = {"compression", "dateformat", "decimal_separator",
                                           "encoding",    "thousands",  "timestampformat"};
constexpr size_t kMaxObjectBytes = size_t{64} << 20;
constexpr size_t kMostNestedKeys = 1000;

// Every row would hold a field for each key.
void check_width(const SourceColumn& column) {
  const auto is_too_wide = [](const LogicalType& type) {
    return type.id() == LogicalTypeId::STRUCT && duckdb::StructType::GetChildCount(type) > kMostNestedKeys;
  };
  if (!duckdb::TypeVisitor::Contains(column.type, is_too_wide)) return;
  fail(ErrorKind::kInvalidInput,
       "The objects in column {0} have more than {1} different keys. Give it a type, as in --type {2} or "
       "--type {3}",
       column.name, kMostNestedKeys, quote_string(column.name + "=MAP(VARCHAR, VARCHAR)"),
       quote_string(column.name + "=VARCHAR"));
}

// What to read a nested value as: without DuckDB's guesses at what a string means, unless the table agrees.
LogicalType read_type(const LogicalType& found, const iceberg::Type* wanted) {
  if (found.id() == LogicalTypeId::LIST) {
    const bool is_list = wanted != nullptr && wanted->id == iceberg::TypeId::kList;
    return LogicalType::LIST(
        read_type(duckdb::ListType::GetChildType(found), is_list ? &wanted->children[0].type : nullptr));
  }
  if (found.id() == LogicalTypeId::STRUCT && (wanted == nullptr || wanted->id == iceberg::TypeId::kStruct)) {
    duckdb::child_list_t<LogicalType> fields = duckdb::StructType::GetChildTypes(found);
    for (auto& [name, type] : fields) {
      const iceberg::Field* field =
          wanted == nullptr ? nullptr : ingest::find_by_name(wanted->children, name.GetIdentifierName());
      type = read_type(type, field == nullptr ? nullptr : &field->type);
    }
    return LogicalType::STRUCT(std::move(fields));
  }
  if (found.id() == LogicalTypeId::STRUCT && wanted->id == iceberg::TypeId::kMap) {
    LogicalType values = LogicalType::SQLNULL;
    for (const auto& [name, type] : duckdb::StructType::GetChildTypes(found))
      values = LogicalType::DefaultForceMaxLogicalType(values, type);
    return LogicalType::MAP(to_duckdb(wanted->children[0].type),
                            read_type(values, &wanted->children[1].type));
  }
  if (found.id() == LogicalTypeId::HUGEINT || found.id() == LogicalTypeId::UBIGINT)
    return LogicalType::DECIMAL(38, 0);
  if (found.IsNumeric() || found.id() == LogicalTypeId::BOOLEAN) return found;
  return wanted != nullptr ? to_duckdb(*wanted) : LogicalType::VARCHAR;
}

// Calls `visit(line, place)` for each line that is not blank, while it returns true.
template <typename Visit>
void for_each_line(const SourceFile& file, Visit visit) {
  ingest::TextStream stream(file);
  ingest::Place place{file.name, file.lines_before};
  std::string line;
  const auto end_line = [&] {
    ++place.line;
    const bool goes_on = line.find_first_not_of(" \t\r") == std::string::npos || visit(line, place);
    line.clear();
    return goes_on;
  };
  for (std::string_view text = stream.read(); !text.empty(); text = stream.read()) {
    for (size_t end = 0; (end = text.find('\n')) != std::string_view::npos; text.remove_prefix(end + 1)) {
      line += text.substr(0, end);
      if (!end_line()) return;
    }
    line += text;
    if (line.size() > kMaxObjectBytes) return;
  }
  end_line();
}

// Whether the first line is a whole object. Else the file is an array, or indented, and has no line per row.
bool has_a_row_per_line(const SourceFile& file) {
  bool result = true;
  for_each_line(file, [&](const std::string& line, const ingest::Place&) {
    const std::string_view text = ingest::trimmed(line);
    result = !text.starts_with('[') && text != "{" && text != "{\r";
    return false;
  });
  return result;
}

class JsonReader final : public Reader {
 public:
  explicit JsonReader(const ReadJob& job) : job_(job), conventions_(conventions_of(job)) {
    conventions_.decimal_point = conventions_.decimal_point.value_or('.');
    user_options_ = job.request.reader_options;
    std::erase_if(user_options_, [](const auto& option) { return kOwnOptions.contains(option.first); });
  }

  SourcePlan plan(Depth depth) override {
    if (depth == Depth::kFirstRows) find_columns();
    SourcePlan plan{.notes = notes_};
    if (paths_.empty()) return plan;
    profile(depth == Depth::kAllRows ? INT64_MAX : first_rows_of_each(paths_.size()));

    std::vector<ColumnProfile> profiles;
    profiles.reserve(texts_.size());
    for (const Text& text : texts_) profiles.push_back(text.profile);
    plan.conventions = ColumnProfile::settle(profiles, conventions_);
    SourceQuery query{columns_, call(paths_, options_), files_};
    std::vector<std::string> without_values;
    for (Text& text : texts_) {
      const std::string& name = text.profile.name();
      if (!text.profile.has_values() && wanted_type(job_, name) == nullptr) {
        if (has_unseen_rows_)
          fail(ErrorKind::kInvalidInput, "The first rows do not show the type of column {}", name);
        if (text.profile.is_empty()) without_values.push_back(name);
      }
      text.rule =
          make_rule(job_, text.profile, choose_type(text, plan.conventions, plan.notes), plan.conventions);
      *std::ranges::find(query.columns, name, &SourceColumn::name) =
          read_by_rule(job_, name, text_of(name), text.rule);
    }
    note_columns_without_values(std::move(without_values), plan.notes);
    plan.queries.push_back(std::move(query));
    return plan;
  }

  bool has_unseen_rows() const override { return has_unseen_rows_; }

  void explain_failure() override {
    for_each_cell(INT64_MAX, [&](Text& text, std::string_view cell, const ingest::Place& place) {
      check_cell(job_, text.profile.name(), text.rule, cell, place);
    });
  }

 private:
  struct Text {
    ColumnProfile profile;
    LogicalType found;
    CellRule rule;
  };

  void find_columns() {
    for (const SourceFile& file : job_.files) add_file(file);
    if (paths_.empty()) return;
    notes_.insert(notes_.end(), keys_.notes().begin(), keys_.notes().end());
    columns_ = detect_columns();
    std::vector<std::string> declared;
    for (SourceColumn& column : columns_) {
      const iceberg::Type* wanted = wanted_type(job_, column.name);
      if (wanted == nullptr) check_width(column);
      const bool is_text = wanted != nullptr ? !wanted->is_nested() : !column.type.IsNested();
      if (is_text) texts_.push_back({ColumnProfile(column.name), column.type});
      column.type = is_text ? LogicalType::VARCHAR : read_type(column.type, wanted);
      declared.push_back(
          fmt::format("{}: {}", quote_string(column.name), quote_string(column.type.ToString())));
    }
    options_ = {{"columns", fmt::format("{{{}}}", fmt::join(declared, ", "))}, {"records", "true"}};
    user_options_.erase("columns");
  }

  void profile(int64_t most_rows) {
    for (Text& text : texts_) text.profile = ColumnProfile(text.profile.name(), conventions_.moment_parser);
    has_unseen_rows_ = for_each_cell(
        most_rows,
        [](Text& text, std::string_view cell, const ingest::Place& place) { text.profile.add(cell, place); });
  }

  void add_file(const SourceFile& file) {
    ingest::TextStream stream(file);
    std::string_view text = stream.read();
    while (!text.empty() && text.find_first_not_of(" \t\r\n") == std::string_view::npos) text = stream.read();
    if (text.empty()) {
      notes_.push_back(fmt::format("{} is empty.", file.name));
      return;
    }
    const bool is_plain =
        stream.is_native() && !stream.had_byte_order_mark() && !keys_.needs_respelling(file);
    paths_.push_back(is_plain ? file.path : job_.scratch.new_file(file.name));
    if (!is_plain) keys_.write_respelled_copy(file, paths_.back());
    files_.push_back(&file);
  }

  std::string call(const std::vector<std::string>& paths, std::map<std::string, std::string> options) const {
    options.insert({{"compression", "'uncompressed'"}, {"format", "'auto'"}});
    return reader_call("read_json", paths, options, user_options_);
  }

  std::vector<SourceColumn> detect_columns() const {
    try {
      return columns_of(job_.session.context(),
                        call(paths_, {{"records", "true"},
                                      {"sample_size", "-1"},
                                      {"maximum_sample_files", "-1"},
                                      {"map_inference_threshold", "-1"},
                                      {"field_appearance_threshold", "0"},
                                      {"maximum_depth", std::to_string(iceberg::kMaxNesting / 2)}}));
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kCancelled) find_malformed_line();
      throw;
    }
  }

  void find_malformed_line() const {
    for (const SourceFile& file : job_.files) {
      if (!has_a_row_per_line(file)) continue;
      for_each_line(file, [](const std::string& line, const ingest::Place& place) {
        // DuckDB takes NaN and Infinity, which strict JSON lacks.
        const bool is_lax =
            line.find("NaN") != std::string::npos || line.find("Infinity") != std::string::npos;
        if (ingest::trimmed(line).starts_with('{') && (is_lax || nlohmann::json::accept(line))) return true;
        fail(ErrorKind::kInvalidInput, "{}: {} is not one whole JSON object in UTF-8", place.to_string(),
             ingest::show_cell(line));
      });
    }
  }

  std::string text_of(const std::string& column) const {
    std::string text = quote_identifier(column);
    for (const std::string& null : job_.request.null_texts)
      text = fmt::format("nullif({}, {})", text, quote_string(null));
    return text;
  }

  // The line of each row, or none where the file has no line per row.
  static std::vector<int64_t> lines_of(const SourceFile& file, int64_t most_rows) {
    std::vector<int64_t> lines;
    if (!has_a_row_per_line(file)) return lines;
    for_each_line(file, [&](const std::string&, const ingest::Place& place) {
      lines.push_back(place.line);
      return std::ssize(lines) < most_rows;
    });
    return lines;
  }

  // In the first rows of each file. Returns whether any file may have more.
  template <typename Visit>
  bool for_each_cell(int64_t most_rows, Visit visit) {
    if (texts_.empty()) return false;
    const std::string limit = most_rows == INT64_MAX ? "" : fmt::format(" LIMIT {}", most_rows);
    bool has_more = false;
    std::vector<std::string> selected;
    selected.reserve(texts_.size());
    for (const Text& text : texts_) selected.push_back(text_of(text.profile.name()));
    for (size_t file = 0; file < paths_.size(); ++file) {
      const std::vector<int64_t> lines = lines_of(*files_[file], most_rows);
      const auto result =
          job_.session.context().Query(fmt::format("SELECT {} FROM {}{}", fmt::join(selected, ", "),
                                                   call({paths_[file]}, options_), limit),
                                       duckdb::QueryParameters());
      size_t rows_before = 0;
      duckdb::unique_ptr<duckdb::DataChunk> chunk;
      while (!result->HasError() && (chunk = result->Fetch())) {
        for (size_t column = 0; column < texts_.size(); ++column) {
          const auto* cells = duckdb::FlatVector::GetData<duckdb::string_t>(chunk->data[column]);
          for (size_t i = 0, row = rows_before; i < chunk->size(); ++i, ++row) {
            const bool is_null = duckdb::FlatVector::IsNull(chunk->data[column], i);
            const bool has_line = row < lines.size();
            visit(texts_[column],
                  is_null ? std::string_view() : std::string_view(cells[i].GetData(), cells[i].GetSize()),
                  ingest::Place{files_[file]->name, has_line ? lines[row] : static_cast<int64_t>(row) + 1,
                                has_line ? "line" : "record"});
          }
        }
        rows_before += chunk->size();
      }
      if (result->HasError()) throw to_error(result->GetErrorObject());
      has_more |= std::cmp_equal(rows_before, most_rows);
    }
    return has_more;
  }

  // A string stays one, unless the column holds nothing but dates.
  iceberg::Type choose_type(const Text& text, const ingest::Conventions& conventions,
                            std::vector<std::string>& notes) const {
    if (const iceberg::Type* wanted = wanted_type(job_, text.profile.name())) return *wanted;
    if (text.found.IsNumeric() || text.found.id() == LogicalTypeId::BOOLEAN ||
        text.profile.holds_only_moments()) {
      return text.profile.infer_type(conventions, notes);
    }
    if (text.found.IsJSONType() && text.profile.has_values()) {
      notes.push_back(
          fmt::format("Column {} is text because its values have no one type. --type gives it another type.",
                      text.profile.name()));
    }
    return {.id = iceberg::TypeId::kString};
  }

  const ReadJob& job_;
  ingest::Conventions conventions_;
  std::map<std::string, std::string> user_options_;
  std::map<std::string, std::string> options_;
  std::vector<std::string> paths_;
  std::vector<const SourceFile*> files_;
  std::vector<std::string> notes_;
  std::vector<SourceColumn> columns_;
  std::vector<Text> texts_;
  bool has_unseen_rows_ = false;
  ingest::JsonKeys keys_;
};

}  // namespace

std::unique_ptr<Reader> make_json_reader(const ReadJob& job) { return std::make_unique<JsonReader>(job); }

}  // namespace skipstone::sql
