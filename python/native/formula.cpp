#include "stats/formula.h"

#include "bridge.h"

namespace skipstone::python {

Object encode_formula(PyObject* arguments) {
  using Json = nlohmann::json;
  using Kind = stats::FormulaColumn::Kind;
  PyObject *text = nullptr, *described = nullptr, *keeps_unknown = nullptr, *count_values = nullptr;
  unpack(arguments, text, described, keeps_unknown, count_values);
  std::vector<stats::FormulaColumn> columns;
  for (const Json& column : Json::parse(bytes_of(described)))
    columns.push_back({column.at(0), column.at(1) == "number" ? Kind::kNumber
                                     : column.at(1) == "text" ? Kind::kText
                                                              : Kind::kOther});
  const stats::Formula formula = stats::parse_formula(bytes_of(text), columns);

  std::map<size_t, stats::Levels> levels;
  std::vector<size_t> used = formula.feature_columns();
  if (formula.label) used.push_back(*formula.label);
  for (const size_t column : used) {
    if (columns[column].kind != Kind::kText) continue;
    const Object counts = own(PyObject_CallFunction(count_values, "n", column));
    levels[column] = stats::levels_by_frequency(Json::parse(bytes_of(counts.get())));
  }
  const stats::Encoding encoding = stats::encode(formula, columns, levels, keeps_unknown == Py_True);
  Json terms = Json::array();
  for (const stats::EncodedTerm& term : encoding.terms)
    terms.push_back(Json::array({term.first, term.width, term.numbers, term.texts}));
  return to_text(Json{{"label", formula.label ? Json(*formula.label) : Json()},
                      {"inputs", formula.feature_columns()},
                      {"levels", levels},
                      {"terms", terms},
                      {"names", encoding.names}}
                     .dump());
}

}  // namespace skipstone::python
