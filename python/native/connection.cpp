#include "connection.h"

#include <arrow/c/bridge.h>

#include "base/error.h"
#include "base/text.h"
#include "dialect/spelling.h"
#include "session/result_rows.h"
#include "sql/context.h"

namespace skipstone::python {
namespace {

using Json = nlohmann::json;

constexpr const char* kStreamCapsule = "arrow_array_stream";

Options with_notices(Options options, Connection& connection) {
  options.on_notice = [&connection](const std::string& notice) {
    const std::scoped_lock lock(connection.mutex);
    connection.notices.push_back(notice);
  };
  return options;
}

sql::Argument argument_of(const Json& json) {
  sql::Argument argument{.name = json.value("name", ""), .type = json.value("type", "")};
  const Json& value = json.at("value");
  if (value.is_string()) argument.value = value.get<std::string>();
  if (value.is_array())
    std::ranges::transform(value, std::back_inserter(argument.items.emplace()), argument_of);
  return argument;
}

class ResultReader final : public arrow::RecordBatchReader {
 public:
  explicit ResultReader(std::shared_ptr<session::ResultRows> rows)
      : rows_(std::move(rows)), schema_(rows_->schema(ValueFormat::kNative)) {}

  std::shared_ptr<arrow::Schema> schema() const override { return schema_; }
  arrow::Status ReadNext(std::shared_ptr<arrow::RecordBatch>* batch) override try {
    *batch = rows_->next(ValueFormat::kNative);
    return arrow::Status::OK();
  } catch (const std::exception& error) {
    return arrow::Status::IOError(error.what());
  }

 private:
  std::shared_ptr<session::ResultRows> rows_;
  std::shared_ptr<arrow::Schema> schema_;
};

const session::ResultRows& only_result(PyObject* arguments) {
  PyObject* handle = nullptr;
  unpack(arguments, handle);
  return from_handle<session::ResultRows>(handle);
}

}  // namespace

Connection::Connection(Options options) : session(with_notices(std::move(options), *this)) {}

Object Connection::run(const std::function<sql::Session::Rows()>& work) {
  Object result = to_handle(without_lock(work));
  std::unique_lock lock(mutex);
  const std::vector<std::string> told = std::exchange(notices, {});
  lock.unlock();
  for (const std::string& notice : told) {
    const Object logging = own(PyImport_ImportModule("logging"));
    const Object logger = own(PyObject_CallMethod(logging.get(), "getLogger", "s", "skipstone"));
    own(PyObject_CallMethod(logger.get(), "warning", "sO", "%s", to_text(notice).get()));
  }
  return result;
}

Object open(PyObject* arguments) {
  PyObject* text = nullptr;
  unpack(arguments, text);
  const Json json = Json::parse(bytes_of(text));
  const Options options{.warehouse = json.at("warehouse"),
                        .read_only = json.at("read_only"),
                        .memory_limit = parse_byte_size(json.at("memory_limit").get<std::string>()),
                        .threads = json.at("threads"),
                        .temp_dir = json.at("temp_dir"),
                        .catalog = json.at("catalog"),
                        .catalog_properties = json.at("catalog_properties")};
  return to_handle(without_lock([&] { return std::make_unique<Connection>(options); }));
}

Object run(PyObject* arguments) {
  PyObject *handle = nullptr, *text = nullptr, *parameters = nullptr;
  unpack(arguments, handle, text, parameters);
  auto& connection = from_handle<Connection>(handle);
  std::vector<sql::Argument> values;
  std::ranges::transform(Json::parse(bytes_of(parameters)), std::back_inserter(values), argument_of);
  return connection.run([&, script = bytes_of(text)] { return connection.session.run_with(script, values); });
}

Object run_on_stream(PyObject* arguments) {
  PyObject *handle = nullptr, *text = nullptr, *capsule = nullptr;
  unpack(arguments, handle, text, capsule);
  auto& connection = from_handle<Connection>(handle);
  auto& rows = from_handle<ArrowArrayStream>(capsule, kStreamCapsule);
  return connection.run(
      [&, start = bytes_of(text)] { return connection.session.run_on_stream(start, rows); });
}

Object has_table(PyObject* arguments) {
  PyObject *handle = nullptr, *name = nullptr;
  unpack(arguments, handle, name);
  auto& connection = from_handle<Connection>(handle);
  bool exists = false;
  without_lock([&, table = bytes_of(name)] {
    connection.session.run([&](duckdb::ClientContext& context) {
      exists = sql::find_table(context, sql::resolve_name(context, table)) != nullptr;
    });
  });
  return own(PyBool_FromLong(exists ? 1 : 0));
}

Object interrupt(PyObject* arguments) {
  PyObject* handle = nullptr;
  unpack(arguments, handle);
  from_handle<Connection>(handle).session.interrupt();
  return none();
}

Object describe_result(PyObject* arguments) {
  const session::ResultRows& result = only_result(arguments);
  Json columns = Json::array();
  for (const Column& column : result.columns()) columns.push_back(Json::array({column.name, column.type}));
  return to_text(Json::array({result.row_count(), columns}).dump());
}

Object result_json(PyObject* arguments) {
  const auto batch = only_result(arguments).from_start()->next(ValueFormat::kJson);
  std::vector<std::string_view> cells;
  for (int i = 0; batch && i < batch->num_columns(); ++i) {
    const auto& column = static_cast<const arrow::StringArray&>(*batch->column(i));
    cells.push_back(column.IsNull(0) ? "null" : column.GetView(0));
  }
  return to_text(fmt::format("[{}]", fmt::join(cells, ",")));
}

Object result_stream(PyObject* arguments) {
  auto stream = std::make_unique<ArrowArrayStream>();
  check(arrow::ExportRecordBatchReader(std::make_shared<ResultReader>(only_result(arguments).from_start()),
                                       stream.get()));
  return own(PyCapsule_New(stream.release(), kStreamCapsule, [](PyObject* capsule) {
    const std::unique_ptr<ArrowArrayStream> left(
        static_cast<ArrowArrayStream*>(PyCapsule_GetPointer(capsule, kStreamCapsule)));
    if (left->release != nullptr) left->release(left.get());
  }));
}

Object optimize_statement(PyObject* arguments) {
  PyObject* text = nullptr;
  unpack(arguments, text);
  const Json json = Json::parse(bytes_of(text));
  return to_text(dialect::optimize_statement({json.at("table"), json.at("where"), json.at("sort"),
                                              json.at("zorder"), json.at("hilbert"), json.at("workload"),
                                              json.at("recorded_workload"), json.at("options")}));
}

Object quoted_name(PyObject* arguments) {
  PyObject* name = nullptr;
  unpack(arguments, name);
  return to_text(dialect::sql_name(bytes_of(name)));
}

Object fragment(PyObject* arguments) {
  PyObject *text = nullptr, *what = nullptr;
  unpack(arguments, text, what);
  return to_text(dialect::sql_fragment(bytes_of(text), bytes_of(what)));
}

}  // namespace skipstone::python
