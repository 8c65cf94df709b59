#include "ingest/load/load.h"

#include <unistd.h>

#include <duckdb/common/type_visitor.hpp>

#include "base/text.h"
#include "iceberg/types/single_value.h"
#include "ingest/load/named_types.h"
#include "ingest/load/reader.h"
#include "ingest/load/text_columns.h"
#include "ingest/table_state.h"
#include "ingest/text/stream_cutter.h"
#include "sql/context.h"
#include "sql/convert/errors.h"
#include "sql/convert/types.h"

namespace skipstone::sql {
namespace {

using duckdb::LogicalType;
using duckdb::LogicalTypeId;
using iceberg::Field;
using ingest::FileFormat;

// After another writer created the table, changed its columns or used the commit id first.
constexpr int kConflictRetries = 3;

const SourceColumn* find_column(const SourceQuery& query, const std::string& name) {
  const auto found = std::ranges::find_if(
      query.columns, [&](const SourceColumn& column) { return equals_ignoring_case(column.name, name); });
  return found == query.columns.end() ? nullptr : &*found;
}

FileFormat common_format(const std::vector<SourceFile>& files) {
  const SourceFile* first = nullptr;
  FileFormat format = FileFormat::kCsv;
  for (const SourceFile& file : files) {
    if (std::filesystem::is_empty(file.path)) continue;
    const FileFormat found = format_of(file);
    if (first != nullptr && found != format) {
      fail(ErrorKind::kInvalidInput,
           "{} and {} are of different formats. Load each kind by a pattern, such as '*.csv'", first->name,
           file.name);
    }
    first = &file;
    format = found;
  }
  return first == nullptr ? format_of(files.front()) : format;
}

std::unique_ptr<Reader> make_reader(const ReadJob& job) {
  const FileFormat format = job.request.format ? *job.request.format : common_format(job.files);
  if (format == FileFormat::kParquet) return make_parquet_reader(job);
  return format == FileFormat::kJson ? make_json_reader(job) : make_csv_reader(job);
}

// Adds a column for each key=value folder, unless the files hold it themselves.
void add_folder_columns(const ReadJob& job, SourcePlan& plan) {
  std::vector<std::string> names;
  std::map<std::string, std::vector<std::string_view>> texts;
  for (const SourceFile& file : job.files) {
    for (const ingest::FolderKey& key : file.folder_keys) {
      const auto [entry, is_new] = texts.try_emplace(to_lower(key.name));
      if (is_new) names.push_back(key.name);
      if (key.value) entry->second.push_back(*key.value);
    }
  }
  for (const std::string& name : names) {
    const iceberg::Type* wanted = wanted_type(job, name);
    const iceberg::Type type = wanted != nullptr ? *wanted : ingest::infer_folder_type(texts[to_lower(name)]);
    for (SourceQuery& query : plan.queries) {
      if (find_column(query, name) != nullptr) continue;
      duckdb::vector<duckdb::Value> values;
      for (const SourceFile* file : query.files) {
        Value value;
        for (const ingest::FolderKey& key : file->folder_keys) {
          if (equals_ignoring_case(key.name, name)) value = folder_value(key, type, file->name);
        }
        values.push_back(to_duckdb(value, type));
      }
      const LogicalType sql_type = to_duckdb(type);
      const std::string list = duckdb::Value::LIST(sql_type, std::move(values)).ToSQLString();
      query.columns.push_back(
          {name, sql_type,
           fmt::format("CAST({} AS {}[])[file_index::BIGINT + 1]", list, sql_type.ToString())});
    }
  }
}

// Casts, and fails at a value that the cast would change, unless the user asked for the type.
std::string converted(const SourceColumn& column, const LogicalType& type, bool is_forced) {
  if (column.type == type) return column.expression;
  std::string cast = fmt::format("CAST({} AS {})", column.expression, type.ToString());
  if (is_forced || column.type.id() == LogicalTypeId::SQLNULL) return cast;
  const std::string before = fmt::format("Column {}: the value ", column.name);
  const std::string after =
      fmt::format(", of type {}, does not fit the type {}. If it may be rounded, say --type {}",
                  column.type.ToString(), type.ToString(), quote_string(column.name + "=" + type.ToString()));
  return fmt::format(
      "CASE WHEN TRY_CAST(TRY_CAST({0} AS {1}) AS {2}) IS NOT DISTINCT FROM {0} THEN {3} "
      "ELSE error({4} || CAST({0} AS VARCHAR) || {5}) END",
      column.expression, type.ToString(), column.type.ToString(), cast, quote_string(before),
      quote_string(after));
}

// One transaction that loads the files.
class Load {
 public:
  Load(Session& session, const LoadRequest& request, const std::vector<SourceFile>& files,
       ingest::ScratchFolder& scratch)
      : job_{.session = session, .request = request, .files = files, .scratch = scratch} {}

  LoadReport run() {
    look_at_table();
    if (is_repeated()) return {.table = display_name(name_), .action = LoadReport::Action::kSkipped};
    const std::unique_ptr<Reader> reader = make_reader(job_);
    for (Depth depth = Depth::kFirstRows;; depth = Depth::kAllRows) {
      bool is_planned = false;
      try {
        forget_rules(job_.session.context());
        SourcePlan plan = reader->plan(depth);
        add_folder_columns(job_, plan);
        const std::vector<Field> fields = fields_of(plan);
        is_planned = true;
        return commit(plan, fields);
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::kInvalidInput || is_refused_) throw;
        if (depth == Depth::kFirstRows && reader->has_unseen_rows()) continue;
        if (is_planned) reader->explain_failure();
        throw;
      }
    }
  }

 private:
  void look_at_table() {
    job_.session.run([&](duckdb::ClientContext& context) {
      require_writable(context);
      name_ = resolve_name(context, job_.request.table);
      table_ = find_table(context, name_);
      job_.types = parse_types(context, job_.request.types);
      job_.resources = resources_of(context);
    });
    partitioning_ = ingest::parse_partitioning(job_.request.partition_by);
    if (!table_) return;
    table_->check_writable();
    ingest::check_partitioning(table_->metadata(), partitioning_);
    job_.table = &table_->schema();
  }

  bool is_repeated() const {
    return table_ && !job_.request.commit_id.empty() &&
           ingest::has_commit_id(*table_, job_.request.commit_id);
  }

  // pandas and others write nanoseconds whatever their values. Only format version 3 has such a type.
  LogicalType storable(const LogicalType& type) const {
    const auto version = job_.request.properties.find("format-version");
    if (table_ ? table_->metadata().format_version >= 3
               : version != job_.request.properties.end() && version->second == "3") {
      return type;
    }
    return duckdb::TypeVisitor::VisitReplace(type, [](const LogicalType& part) {
      return part.id() == LogicalTypeId::TIMESTAMP_NS ? LogicalType::TIMESTAMP : part;
    });
  }

  // The columns of all files, as they would be stored in a new table.
  std::vector<Field> fields_of(const SourcePlan& plan) const {
    std::vector<Field> fields;
    std::vector<std::string> names;
    int last_id = 0;
    for (const SourceQuery& query : plan.queries) {
      for (const SourceColumn& column : query.columns) {
        if (ingest::find_by_name(fields, column.name) != nullptr) continue;
        const auto named = job_.types.find(to_lower(column.name));
        const Field* existing = job_.table_column(column.name);
        names.push_back(column.name);
        fields.push_back({.name = column.name,
                          .type = named != job_.types.end() ? named->second
                                  : existing != nullptr && !existing->type.is_nested()
                                      ? existing->type
                                      : to_iceberg(storable(column.type), column.name, last_id)});
      }
    }
    if (!plan.queries.empty()) ingest::check_overrides(job_.types, names);
    return fields;
  }

  table::Transaction& stage_columns(duckdb::ClientContext& context, const std::vector<Field>& fields,
                                    LoadReport& report) {
    const table::TablePtr current = find_table(context, name_);
    if (current ? !table_ || current->schema() != table_->schema() : table_ != nullptr) {
      fail(ErrorKind::kConflict, "Another writer changed table {} while the files were examined",
           report.table);
    }
    base_ = current;
    if (!current) {
      if (fields.empty())
        fail(ErrorKind::kInvalidInput, "{} is empty, so there are no columns to create a table from",
             job_.files.front().name);
      for (const Field& field : fields)
        report.new_columns.push_back({field.name, to_duckdb(field.type).ToString()});
      return create_table(
          context, name_,
          {.columns = fields, .partitioning = partitioning_, .properties = job_.request.properties});
    }
    const std::vector<table::AddColumn> additions = ingest::new_columns(current->schema().fields, fields);
    if (!additions.empty() && !job_.request.add_columns) {
      fail(ErrorKind::kInvalidInput, "Table {} lacks these columns of the input: {}. --add-columns adds them",
           report.table, ingest::names_of(additions));
    }
    table::Transaction& transaction = write_table(context, name_);
    for (const table::AddColumn& addition : additions) {
      transaction.change_schema(addition);
      report.new_columns.push_back({ingest::names_of({addition}), to_duckdb(addition.field.type).ToString()});
    }
    return transaction;
  }

  std::string insert_statement(const SourcePlan& plan, const iceberg::Schema& schema,
                               LoadReport& report) const {
    std::vector<std::string> selects;
    std::set<std::string> missing;
    for (const SourceQuery& query : plan.queries) {
      std::vector<std::string> values;
      for (const Field& field : schema.fields) {
        const LogicalType type = to_duckdb(field.type);
        if (const SourceColumn* column = find_column(query, field.name)) {
          values.push_back(converted(*column, type, job_.types.contains(to_lower(field.name))));
          continue;
        }
        const std::string fill =
            field.write_default.is_null() ? "NULL" : to_duckdb(field.write_default, field.type).ToSQLString();
        values.push_back(fmt::format("CAST({} AS {})", fill, type.ToString()));
        if (missing.insert(field.name).second) {
          report.notes.push_back(fmt::format("{} has no column {}, so its rows hold {} there.",
                                             query.files.front()->name, field.name, fill));
        }
      }
      selects.push_back(fmt::format("SELECT {} FROM {}", fmt::join(values, ", "), query.from));
    }
    return fmt::format("INSERT INTO {}.{}.{} {}", kDatabaseName, quote_identifier(name_.space),
                       quote_identifier(name_.table), fmt::join(selects, " UNION ALL "));
  }

  LoadReport commit(const SourcePlan& plan, const std::vector<Field>& fields) {
    LoadReport report{.table = display_name(name_),
                      .action = table_ ? LoadReport::Action::kAppended : LoadReport::Action::kCreated,
                      .files = static_cast<int64_t>(job_.files.size()),
                      .notes = plan.notes,
                      .decimal_point = plan.conventions.decimal_point,
                      .date_order = plan.conventions.date_order};
    const std::string& id = job_.request.commit_id;
    Session& session = job_.session;
    session.run("BEGIN");
    try {
      std::string insert;
      is_refused_ = true;
      session.run([&](duckdb::ClientContext& context) {
        table::Transaction& transaction = stage_columns(context, fields, report);
        insert = insert_statement(plan, transaction.table()->schema(), report);
        if (id.empty()) return;
        transaction.require([id](const table::Table& table) {
          if (ingest::has_commit_id(table, id))
            fail(ErrorKind::kConflict, "Another load committed {} first", id);
        });
      });
      is_refused_ = false;
      if (!plan.queries.empty()) {
        report.rows = static_cast<const arrow::Int64Array&>(*session.run(insert).next()->column(0)).Value(0);
      }
      if (!id.empty()) {
        session.run([&](duckdb::ClientContext& context) {
          ingest::stage_commit_id(write_table(context, name_), base_.get(), id);
        });
      }
    } catch (...) {
      session.run("ROLLBACK");
      throw;
    }
    session.run("COMMIT");
    return report;
  }

  ReadJob job_;
  TableName name_;
  table::TablePtr table_;  // that the plan is for
  table::TablePtr base_;   // that the transaction began with
  std::vector<table::PartitionTerm> partitioning_;
  bool is_refused_ = false;  // the failure lies in the columns, and no row can explain it
};

LoadReport load_files(Session& session, const LoadRequest& request, std::vector<SourceFile> files,
                      ingest::ScratchFolder& scratch) {
  if (const auto encoding = request.reader_options.find("encoding");
      encoding != request.reader_options.end()) {
    for (SourceFile& file : files) file.encoding = encoding->second;
  }
  // The user wrote no query, and knows nothing of our copies.
  const auto for_the_user = [&](const Error& error) {
    const std::string message = error.what();
    return Error(error.kind(), scratch.with_names_for_paths(message.substr(0, message.find("\n\nLINE "))));
  };
  for (int retries = 0;; ++retries) {
    try {
      return Load(session, request, files, scratch).run();
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kConflict || retries == kConflictRetries) throw for_the_user(error);
    } catch (const duckdb::Exception& error) {
      throw for_the_user(to_error(duckdb::ErrorData(error)));
    }
  }
}

// Later pieces of a stream have no header: they are read as the first one was.
void keep_layout(const SourceFile& first, Session& session, LoadRequest& request) {
  request.format = request.format ? *request.format : format_of(first);
  if (request.format == FileFormat::kJson) return;
  std::vector<std::string> known;
  session.run([&](duckdb::ClientContext& context) {
    for (const Field& field : read_table(context, request.table)->schema().fields)
      known.push_back(field.name);
  });
  std::vector<std::string> notes;
  ingest::InputFile file = first;
  if (request.reader_options.contains("encoding")) file.encoding = request.reader_options["encoding"];
  request.csv_layout = find_csv_layout(file, csv_options_of(request), known, notes);
  request.csv_layout->lines_above = 0;
  request.csv_layout->starts_with_header = false;
}

}  // namespace

ingest::TypeOverrides parse_types(duckdb::ClientContext& context,
                                  const std::map<std::string, std::string>& types) {
  ingest::TypeOverrides parsed;
  int last_id = 0;
  for (const auto& [name, text] : types) {
    parsed[to_lower(name)] = to_iceberg(duckdb::TransformStringToLogicalType(text, context), name, last_id);
  }
  return parsed;
}

LoadReport load(Session& session, const LoadRequest& request) {
  ingest::ScratchFolder scratch(resources_of(session.context()).temp_dir);
  std::vector<SourceFile> files;
  session.run([&](duckdb::ClientContext& context) {
    require_writable(context);
    files = find_files(context, request, scratch);
  });
  return load_files(session, request, std::move(files), scratch);
}

void load_stream(Session& session, const LoadRequest& request, std::chrono::milliseconds interval,
                 const std::function<void(const LoadReport&)>& committed) {
  const Resources resources = resources_of(session.context());
  const ingest::CsvOptions csv = csv_options_of(request);
  ingest::StreamCutter cutter(STDIN_FILENO, csv.syntax,
                              csv.skip.value_or(0) + (csv.header.value_or(csv.names.empty()) ? 1 : 0));
  LoadRequest next = request;
  for (bool is_first = true;; is_first = false) {
    ingest::ScratchFolder scratch(resources.temp_dir);
    const std::optional<ingest::InputFile> piece =
        cutter.next(scratch.new_file("standard input"), interval, *resources.progress);
    if (!piece) return;
    if (is_first && (compression_of(*piece) != arrow::Compression::UNCOMPRESSED ||
                     format_of(*piece) == FileFormat::kParquet)) {
      fail(ErrorKind::kInvalidInput,
           "--commit-every needs lines of text, and the input is compressed or Parquet");
    }
    resources.progress->reset();
    LoadReport report;
    try {
      report = load_files(session, next, {{*piece}}, scratch);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kCancelled) throw;
      // These rows have left the pipe, so they are committed before the stream ends.
      resources.progress->reset();
      committed(load_files(session, next, {{*piece}}, scratch));
      return;
    }
    committed(report);
    // What one piece has shown holds for the rest, as it would in a file.
    if (report.date_order != ingest::DateOrder::kUnknown) next.date_order = report.date_order;
    if (report.decimal_point) next.reader_options["decimal_separator"] = *report.decimal_point;
    if (is_first) keep_layout({*piece}, session, next);
  }
}

}  // namespace skipstone::sql
