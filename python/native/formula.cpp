#include <nlohmann/json.hpp>

#include "bridge.h"
#include "skipstone/front_end.h"

namespace skipstone::python {

Object encode_formula(PyObject* arguments) {
  using Json = nlohmann::json;
  PyObject *text = nullptr, *columns = nullptr, *keeps_unknown = nullptr, *counts_json = nullptr;
  unpack(arguments, text, columns, keeps_unknown, counts_json);
  const auto count_values = [&](size_t column) -> std::map<std::string, int64_t> {
    return Json::parse(bytes_of(own(PyObject_CallFunction(counts_json, "n", column)).get()));
  };
  return to_text(front_end::encode_formula(bytes_of(text), Json::parse(bytes_of(columns)),
                                           keeps_unknown == Py_True, count_values));
}

}  // namespace skipstone::python
