#include "ingest/load/reader.h"

#include <fnmatch.h>
#include <unistd.h>

#include <duckdb/common/file_system.hpp>
#include <duckdb/parser/expression/function_expression.hpp>
#include <duckdb/parser/parser.hpp>

#include "base/executor.h"
#include "base/text.h"
#include "ingest/text/stream_cutter.h"
#include "io/location.h"
#include "sql/context.h"
#include "sql/convert/errors.h"

namespace skipstone::sql {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kWildcards = "*?[";

// DuckDB takes every path for a pattern.
std::string literal_pattern(const std::string& path) {
  std::string pattern;
  for (const char c : fs::absolute(path).string()) {
    pattern += kWildcards.find(c) == std::string_view::npos ? std::string(1, c) : fmt::format("[{}]", c);
  }
  return pattern;
}

// A list or struct of constants, and nothing that would run.
bool is_literal(const duckdb::ParsedExpression& expression) {
  if (expression.GetExpressionClass() == duckdb::ExpressionClass::CONSTANT) return true;
  if (expression.GetExpressionClass() != duckdb::ExpressionClass::FUNCTION) return false;
  const auto& call = expression.Cast<duckdb::FunctionExpression>();
  return (call.FunctionName() == "list_value" || call.FunctionName() == "struct_pack") &&
         std::ranges::all_of(call.GetArguments(),
                             [](const auto& child) { return is_literal(child.GetExpression()); });
}

std::string option_sql(const std::string& name, const std::string& text) {
  if (text.size() < 2 || (text.front() != '[' && text.front() != '{')) return quote_string(text);
  const auto expressions = duckdb::Parser::GetBuiltinParser().ParseExpressionList(text);
  if (expressions.size() != 1 || !is_literal(*expressions.front())) {
    fail(ErrorKind::kInvalidInput, "The option {} must be text, or a list or struct of constants", name);
  }
  return expressions.front()->ToString();
}

SourceFile copy_of_pipe(int descriptor, const std::string& name, duckdb::ClientContext& context,
                        ingest::ScratchFolder& scratch) {
  SourceFile file{{.path = scratch.new_file(name), .name = name}};
  ingest::copy_stream(descriptor, file.path, *resources_of(context).progress);
  return file;
}

void add_found(std::vector<SourceFile>& files, const std::string& path, std::string_view relative) {
  if (!ingest::is_hidden(relative))
    files.push_back({{.path = path, .name = path}, ingest::folder_keys(relative)});
}

// DuckDB's readers take local files, so objects are copied to the temporary folder.
void add_objects(std::vector<SourceFile>& files, const std::string& location, duckdb::ClientContext& context,
                 ingest::ScratchFolder& scratch) {
  io::Storage& storage = *storage_of(context);
  const size_t wildcard = location.find_first_of(kWildcards);
  const bool is_pattern = wildcard != std::string::npos && !storage.exists(location);
  const std::string root =
      io::canonical(is_pattern ? location.substr(0, location.rfind('/', wildcard)) : location);
  const size_t first = files.size();
  const std::vector<io::FileInfo> listed = storage.list(root);
  if (listed.empty() && !is_pattern) files.push_back({{.name = root}});
  const std::string pattern = io::canonical(location);
  const int flags = pattern.find("**") == std::string::npos ? FNM_PATHNAME : 0;
  for (const io::FileInfo& found : listed) {
    if (!is_pattern || ::fnmatch(pattern.c_str(), found.location.c_str(), flags) == 0)
      add_found(files, found.location, std::string_view(found.location).substr(root.size() + 1));
  }
  const Resources resources = resources_of(context);
  resources.progress->begin("Downloading", static_cast<int64_t>(files.size() - first));
  parallel_for(storage.workers_for(root, 1).with_threads(kConcurrentRequests / 8), files.size() - first,
               [&](size_t i) {
                 constexpr int64_t kPieceBytes = int64_t{8} << 20;
                 SourceFile& file = files[first + i];
                 const auto object = storage.open(file.name);
                 const auto copy = storage.create(file.path = scratch.new_file(file.name));
                 while (check(object->Tell()) < check(object->GetSize())) {
                   const auto piece = check(object->Read(kPieceBytes));
                   if (piece->size() == 0)
                     fail(ErrorKind::kIo, "Cannot read {}: it changed meanwhile", file.name);
                   check(copy->Write(piece));
                   resources.progress->throw_if_cancelled();
                 }
                 check(copy->Close());
                 resources.progress->advance(1);
               });
}

void add_folder(std::vector<SourceFile>& files, const std::string& folder, duckdb::ClientContext& context) {
  const std::string root = io::canonical(folder);
  for (const io::FileInfo& found : storage_of(context)->list(root)) {
    const std::string relative = found.location.substr(root.size() + 1);
    add_found(files, (fs::path(folder) / relative).string(), relative);
  }
}

void add_matches(std::vector<SourceFile>& files, const std::string& pattern, duckdb::ClientContext& context) {
  const size_t slash = pattern.rfind('/', pattern.find_first_of(kWildcards));
  const size_t fixed_parts =
      slash == std::string::npos ? 0 : std::ranges::count(pattern.substr(0, slash + 1), '/');
  std::vector<std::string> paths;
  for (const auto& found : duckdb::FileSystem::GetFileSystem(context).Glob(pattern))
    paths.push_back(found.path);
  std::ranges::sort(paths);
  for (const std::string& path : paths) {
    std::string_view relative = path;
    if (fixed_parts == 0 && relative.starts_with("./")) relative.remove_prefix(2);
    for (size_t i = 0; i < fixed_parts; ++i) relative.remove_prefix(relative.find('/') + 1);
    add_found(files, path, relative);
  }
}

}  // namespace

int64_t first_rows_of_each(size_t files) {
  constexpr int64_t kOverAllFiles = 20'000;
  constexpr int64_t kFewest = 100;
  return std::max(kFewest, kOverAllFiles / static_cast<int64_t>(files));
}

const iceberg::Field* ReadJob::table_column(std::string_view name) const {
  return table == nullptr ? nullptr : ingest::find_by_name(table->fields, name);
}

std::optional<std::string> ReadJob::option(const std::string& name) const {
  const auto found = request.reader_options.find(name);
  return found == request.reader_options.end() ? std::nullopt : std::optional(found->second);
}

std::vector<SourceFile> find_files(duckdb::ClientContext& context, const LoadRequest& request,
                                   ingest::ScratchFolder& scratch) {
  std::vector<SourceFile> files;
  for (const std::string& location : request.paths) {
    const size_t before = files.size();
    const std::string path = io::is_s3(location) ? location : io::local_path(location);
    std::error_code error;
    const fs::file_status status = fs::status(path, error);
    if (location == "-") {
      files.push_back(copy_of_pipe(STDIN_FILENO, "standard input", context, scratch));
    } else if (io::is_s3(location)) {
      add_objects(files, location, context, scratch);
    } else if (fs::is_directory(status)) {
      add_folder(files, path, context);
    } else if (fs::is_regular_file(status)) {
      files.push_back({{.path = path, .name = path}});
    } else if (fs::exists(status)) {
      const std::unique_ptr<FILE, int (*)(FILE*)> pipe(std::fopen(path.c_str(), "rb"), std::fclose);
      if (!pipe) fail(ErrorKind::kIo, "Cannot open {}: {}", path, std::strerror(errno));
      files.push_back(copy_of_pipe(fileno(pipe.get()), path, context, scratch));
    } else if (path.find_first_of(kWildcards) != std::string::npos) {
      add_matches(files, path, context);
    } else {
      fail(ErrorKind::kNotFound, "Cannot read {}: {}", path, error.message());
    }
    if (files.size() == before) fail(ErrorKind::kNotFound, "No files to load in {}", path);
  }
  return files;
}

std::string reader_call(std::string_view name, const std::vector<std::string>& paths,
                        std::map<std::string, std::string> options,
                        const std::map<std::string, std::string>& user_options) {
  options.emplace("hive_partitioning", "false");
  for (const auto& [key, text] : user_options) options[key] = option_sql(key, text);
  std::string call = fmt::format("{}([", name);
  for (const std::string& path : paths) call += quote_string(literal_pattern(path)) + ",";
  call.back() = ']';
  for (const auto& [key, value] : options) call += fmt::format(", {} = {}", quote_identifier(key), value);
  return call + ")";
}

std::vector<SourceColumn> columns_of(duckdb::ClientContext& context, const std::string& from) {
  const auto prepared = context.Prepare("SELECT * FROM " + from);
  if (prepared->HasError()) throw to_error(prepared->GetErrorObject());
  std::vector<SourceColumn> columns;
  for (size_t i = 0; i < prepared->ColumnCount(); ++i) {
    const std::string& name = prepared->GetNames()[i].GetIdentifierName();
    columns.push_back({name, prepared->GetTypes()[i], quote_identifier(name)});
  }
  return columns;
}

}  // namespace skipstone::sql
