// CSV and TSV. DuckDB's tokenizer gives the cells as text, and a CellRule for each column gives them their
// type.
#include <arrow/record_batch.h>

#include <deque>

#include "base/text.h"
#include "ingest/conversion.h"
#include "ingest/load/csv_survey.h"
#include "ingest/source_types.h"

namespace skipstone::ingest {
namespace {

using iceberg::Field;
using session::CsvChunk;

// How one column of a file is loaded.
struct ColumnPlan {
  size_t cell = 0;  // its place in a row
  std::string name;
  const CellRule* rule = nullptr;  // null for an unnamed column that holds nothing, and is left out
  bool must_be_empty = false;      // the plan counts on that
};

// Files with one separator, whose numbers and dates are taken to be spelled alike.
struct Group {
  std::vector<ColumnProfile> profiles;
  std::map<std::string, size_t> by_name;  // in lower case
  Conventions conventions;
  std::deque<CellRule> rules;  // one for each profile
};

// Turns a part's cells into a batch.
class BatchMaker {
 public:
  BatchMaker(const ReadJob& job, const SourceFile& file, const CsvSurvey& survey,
             const std::vector<ColumnPlan>& columns, const CsvPart& part)
      : file_(file), survey_(survey), columns_(columns), part_(part), next_row_(part.first_row) {
    for (const ColumnPlan& column : columns) {
      if (column.rule != nullptr)
        converters_.emplace_back(*column.rule, column.name, job.is_required(column.name));
    }
  }

  // Returns whether more rows are wanted.
  bool add(CsvChunk& chunk) {
    const size_t scanned = chunk.size();
    keep_data_rows(chunk);
    auto converter = converters_.begin();
    for (const ColumnPlan& column : columns_) {
      std::vector<std::string_view>& cells = chunk.columns[column.cell];
      for (size_t row = 0; survey_.layout.is_spaced && column.cell > 0 && row < cells.size(); ++row) {
        if (cells[row].starts_with(' ')) cells[row].remove_prefix(1);
      }
      if (column.must_be_empty && !std::ranges::all_of(cells, &std::string_view::empty))
        fail_as_unforeseen(column.name);
      if (column.rule != nullptr) append(*converter++, chunk, cells);
    }
    if (const int64_t end = chunk.end_of(scanned - 1); next_row_ == part_.first_row && end > part_.start) {
      for (TextConverter& each : converters_) each.reserve_times((part_.end - end) / (end - part_.start) + 1);
    }
    rows_ += std::ssize(kept_);
    next_row_ += static_cast<int64_t>(scanned);
    return next_row_ < survey_.row_count;
  }

  OrderedParts::Batch finish() {
    arrow::FieldVector fields;
    arrow::ArrayVector arrays;
    for (const ColumnPlan& column : columns_) {
      if (column.rule == nullptr) continue;
      arrays.push_back(converters_[arrays.size()].finish());
      fields.push_back(arrow::field(column.name, arrays.back()->type()));
    }
    return arrow::RecordBatch::Make(arrow::schema(fields), rows_, arrays);
  }

 private:
  void keep_data_rows(CsvChunk& chunk) {
    kept_.clear();
    for (size_t row = 0; row < chunk.size(); ++row) {
      const int64_t number = next_row_ + static_cast<int64_t>(row);
      if (number < survey_.row_count && !std::ranges::binary_search(survey_.empty_rows, number))
        kept_.push_back(row);
    }
    if (kept_.size() == chunk.size()) return;
    for (std::vector<std::string_view>& cells : chunk.columns) {
      for (size_t row = 0; row < kept_.size(); ++row) cells[row] = cells[kept_[row]];
      cells.resize(kept_.size());
    }
  }

  void append(TextConverter& converter, const CsvChunk& chunk,
              std::span<const std::string_view> cells) const {
    try {
      converter.append(cells);
    } catch (const Misfit& misfit) {
      const int64_t end = chunk.end_of(kept_[misfit.index]);
      fail(ErrorKind::kInvalidInput, "{}: {}", end < 0 ? file_.name : Place{&file_, end}.to_string(),
           misfit.what());
    }
  }

  const SourceFile& file_;
  const CsvSurvey& survey_;
  const std::vector<ColumnPlan>& columns_;
  const CsvPart& part_;
  std::vector<TextConverter> converters_;
  std::vector<size_t> kept_;  // rows of the chunk
  int64_t next_row_;          // as the survey numbers them
  int64_t rows_ = 0;          // in the converters
};

class CsvReader final : public Reader {
 public:
  explicit CsvReader(const ReadJob& job)
      : job_(job), options_(CsvOptions::parse(job.request.reader_options)), surveys_(job.files.size()) {
    job.check_options(
        "CSV", {"all_varchar", "allow_quoted_nulls", "buffer_size", "comment", "dateformat",
                "decimal_separator", "delim", "encoding", "escape", "header", "max_line_size", "names",
                "null_padding", "nullstr", "parallel", "quote", "skip", "thousands", "timestampformat"});
    std::ranges::copy(job.request.null_texts, std::back_inserter(options_.null_texts));
  }

  SourcePlan plan(Depth depth) override {
    job_.resources.progress->begin("Examining files", std::ssize(surveys_));
    parallel_for(job_.resources.workers(), surveys_.size(), [&](size_t i) {
      if (surveys_[i].has_unseen_rows)
        surveys_[i] = survey_csv(job_, options_, job_.files[i], rows_of_each(depth, surveys_.size()));
      job_.resources.progress->advance(1);
    });
    SourcePlan plan{.csv_layout = surveys_.front().layout};
    for (const CsvSurvey& survey : surveys_) std::ranges::copy(survey.notes, std::back_inserter(plan.notes));
    form_groups();
    if (groups_.size() == 1) plan.conventions = groups_.begin()->second.conventions;
    choose_rules(infer_types(plan.notes), plan.notes);
    plan_columns(plan);
    return plan;
  }

  bool has_unseen_rows() const override { return std::ranges::any_of(surveys_, &CsvSurvey::has_unseen_rows); }

  void read(OrderedParts& parts) override {
    for (size_t i = 0; i < surveys_.size(); ++i) {
      for (const CsvPart& part : surveys_[i].parts)
        parts.add(job_.files[i],
                  [this, i, &part](const OrderedParts::Emit& emit) { emit(read_part(i, part)); });
    }
  }

 private:
  void form_groups() {
    groups_.clear();
    for (const CsvSurvey& survey : surveys_) {
      for (const ColumnProfile& profile : survey.profiles) {
        Group& group = groups_[survey.layout.dialect.delimiter];
        const auto [entry, is_new] =
            group.by_name.try_emplace(to_lower(profile.name()), group.profiles.size());
        is_new ? group.profiles.push_back(profile) : group.profiles[entry->second].merge(profile);
      }
    }
    for (auto& [delimiter, group] : groups_) {
      Conventions given = job_.conventions();
      given.may_be_european = delimiter.starts_with(';');
      group.conventions = ColumnProfile::settle(group.profiles, given);
    }
  }

  // Of the columns that are free and hold a value.
  std::vector<Field> infer_types(std::vector<std::string>& notes) const {
    std::vector<Field> fields;
    for (const auto& [delimiter, group] : groups_) {
      for (const ColumnProfile& profile : group.profiles) {
        if (job_.wanted_type(profile.name()) != nullptr || options_.keeps_all_text) continue;
        // Words such as NA are NULL among numbers, but text among words.
        if (!profile.has_values() && !profile.is_empty() && has_unseen_rows())
          fail_as_unforeseen(profile.name());
        if (!profile.has_values()) continue;
        const iceberg::Type type = profile.infer_type(group.conventions, notes);
        unite_fields(fields, {{.name = profile.name(), .type = type}},
                     fmt::format("Files separated by {:?}", delimiter));
      }
    }
    return fields;
  }

  void choose_rules(const std::vector<Field>& inferred, std::vector<std::string>& notes) {
    for (auto& [delimiter, group] : groups_) {
      for (const ColumnProfile& profile : group.profiles) {
        const Field* field = find_by_name(inferred, profile.name());
        const iceberg::Type* type = field != nullptr ? &field->type : job_.wanted_type(profile.name());
        group.rules.push_back(type == nullptr ? CellRule()
                                              : job_.rule_for(profile, *type, group.conventions));
        if (const auto note = profile.null_word_note(); note && !group.rules.back().is_text())
          notes.push_back(*note);
      }
    }
  }

  void plan_columns(SourcePlan& plan) {
    columns_.assign(surveys_.size(), {});
    std::set<std::string> known;
    std::vector<std::string> without_values;
    for (size_t file = 0; file < surveys_.size(); ++file) {
      const CsvSurvey& survey = surveys_[file];
      if (survey.profiles.empty()) continue;
      const Group& group = groups_.at(survey.layout.dialect.delimiter);
      std::vector<std::string> names;
      for (size_t cell = 0; cell < survey.profiles.size(); ++cell) {
        const std::string& name = survey.profiles[cell].name();
        const size_t index = group.by_name.at(to_lower(name));
        const bool is_empty = group.profiles[index].is_empty();
        if (is_empty && survey.layout.has_header && survey.layout.names[cell].empty()) {
          columns_[file].push_back({.cell = cell, .name = name, .must_be_empty = true});
          continue;
        }
        const CellRule& rule = group.rules[index];
        const bool is_untyped = is_empty && rule.is_text() && job_.wanted_type(name) == nullptr;
        columns_[file].push_back({cell, name, &rule, is_untyped});
        names.push_back(name);
        if (!known.insert(to_lower(name)).second) continue;
        plan.fields.push_back({.name = name, .type = rule.type});
        if (is_untyped) without_values.push_back(name);
      }
      plan.columns_by_file.emplace_back(&job_.files[file], std::move(names));
    }
    plan.note_columns_without_values(without_values);
  }

  OrderedParts::Batch read_part(size_t file, const CsvPart& part) const {
    const CsvSurvey& survey = surveys_[file];
    BatchMaker maker(job_, job_.files[file], survey, columns_[file], part);
    session::scan_csv(job_.context, job_.files[file].path, part.start, part.end, survey.scan,
                      [&](CsvChunk& chunk) {
                        for (size_t row = 0; !survey.scan.is_ragged && row < chunk.size(); ++row) {
                          if (is_blank_row(chunk, row) ||
                              (!options_.names_quote && swallows_rows(chunk, row, survey.layout)))
                            throw session::CsvFault(session::CsvFault::Cause::kIrregular);
                        }
                        return maker.add(chunk);
                      });
    job_.resources.progress->advance(part.end - part.start);
    return maker.finish();
  }

  const ReadJob& job_;
  CsvOptions options_;
  std::vector<CsvSurvey> surveys_;                // by file
  std::vector<std::vector<ColumnPlan>> columns_;  // by file
  std::map<std::string, Group> groups_;           // by separator
};

}  // namespace

std::unique_ptr<Reader> make_csv_reader(const ReadJob& job) { return std::make_unique<CsvReader>(job); }

}  // namespace skipstone::ingest
