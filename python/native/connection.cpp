// The module's functions on a connection. Python sees to it that one statement runs at a time.
#include "skipstone/connection.h"

#include <arrow/c/abi.h>

#include <mutex>
#include <nlohmann/json.hpp>

#include "bridge.h"
#include "skipstone/front_end.h"

namespace skipstone::python {
namespace {

using Json = nlohmann::json;

// Those of one database. They come from any thread, and wait for one that may call Python.
class Notices {
 public:
  void add(const std::string& notice) {
    const std::scoped_lock lock(mutex_);
    waiting_.push_back(notice);
  }

  void log() {
    std::unique_lock lock(mutex_);
    const std::vector<std::string> notices = std::exchange(waiting_, {});
    lock.unlock();
    for (const std::string& notice : notices) {
      const Object logging = own(PyImport_ImportModule("logging"));
      const Object logger = own(PyObject_CallMethod(logging.get(), "getLogger", "s", "skipstone"));
      own(PyObject_CallMethod(logger.get(), "warning", "sO", "%s", to_text(notice).get()));
    }
  }

 private:
  std::mutex mutex_;
  std::vector<std::string> waiting_;
};

struct Session {
  std::shared_ptr<Notices> notices;
  Connection connection;

  // Runs `work` without Python's lock, and then logs the notices.
  template <typename Work>
  auto run(const Work& work) {
    auto outcome = without_lock([&] { return work(connection); });
    notices->log();
    return outcome;
  }
};

TypedParameter parameter_of(const Json& json) {
  TypedParameter parameter{.name = json.value("name", ""), .type = json.value("type", "")};
  const Json& value = json.at("value");
  if (value.is_string()) parameter.text = value.get<std::string>();
  if (value.is_array())
    std::ranges::transform(value, std::back_inserter(parameter.items.emplace()), parameter_of);
  return parameter;
}

}  // namespace

Object open(PyObject* arguments) {
  PyObject* text = nullptr;
  unpack(arguments, text);
  const Json json = Json::parse(bytes_of(text));
  const auto notices = std::make_shared<Notices>();
  const Options options{
      .warehouse = json.at("warehouse"),
      .read_only = json.at("read_only"),
      .memory_limit = front_end::parse_byte_size(json.at("memory_limit").get<std::string>()),
      .threads = json.at("threads"),
      .temp_dir = json.at("temp_dir"),
      .on_notice = std::bind_front(&Notices::add, notices),
      .catalog = json.at("catalog"),
      .catalog_properties = json.at("catalog_properties")};
  return to_handle(without_lock([&] { return Session{notices, Connection(Database(options))}; }));
}

Object open_beside(PyObject* arguments) {
  const auto& other = only_handle<Session>(arguments);
  return to_handle(
      without_lock([&] { return Session{other.notices, Connection(other.connection.database())}; }));
}

Object run(PyObject* arguments) {
  PyObject *handle = nullptr, *text = nullptr, *values = nullptr;
  unpack(arguments, handle, text, values);
  std::vector<TypedParameter> parameters;
  std::ranges::transform(Json::parse(bytes_of(values)), std::back_inserter(parameters), parameter_of);
  return to_handle(from_handle<Session>(handle).run([&, script = bytes_of(text)](Connection& connection) {
    return connection.run_typed(script, parameters);
  }));
}

Object write(PyObject* arguments) {
  PyObject *handle = nullptr, *text = nullptr, *capsule = nullptr;
  unpack(arguments, handle, text, capsule);
  const Json json = Json::parse(bytes_of(text));
  const WriteRequest request{json.at("table"), json.at("mode"), json.at("partition_by")};
  auto& rows = from_handle<ArrowArrayStream>(capsule, kStreamCapsule);
  return own(PyLong_FromLongLong(from_handle<Session>(handle).run(
      [&](Connection& connection) { return connection.write(request, rows); })));
}

Object optimize(PyObject* arguments) {
  PyObject *handle = nullptr, *text = nullptr, *task_memory = nullptr, *deliver = nullptr;
  unpack(arguments, handle, text, task_memory, deliver);
  const Json json = Json::parse(bytes_of(text));
  OptimizeRequest request{.table = json.at("table"),
                          .layout = json.at("layout"),
                          .columns = json.at("columns"),
                          .workload = json.at("workload"),
                          .where = json.at("where"),
                          .options = json.at("options")};
  if (deliver != Py_None) {
    request.cluster = std::bind_front(ship, deliver);
    request.task_memory = front_end::parse_byte_size(bytes_of(task_memory));
  }
  return to_handle(from_handle<Session>(handle).run(
      [&](Connection& connection) { return connection.optimize(request).rows; }));
}

Object interrupt(PyObject* arguments) {
  only_handle<Session>(arguments).connection.interrupt();
  return none();
}

}  // namespace skipstone::python
