// Features are a list of DOUBLE whose type carries their names, for as long as the query lasts.
#include <duckdb/common/extension_type_info.hpp>
#include <duckdb/common/vector/list_vector.hpp>

#include "sql/convert/errors.h"
#include "sql/functions/explore/functions.h"

namespace skipstone::sql {
namespace {

using duckdb::idx_t;
using duckdb::LogicalType;
using duckdb::Vector;
using Names = duckdb::vector<duckdb::Value>;

constexpr const char* kNamesProperty = "skipstone_feature_names";

LogicalType named_list(const LogicalType& element, const Names& names) {
  auto info = duckdb::make_uniq<duckdb::ExtensionTypeInfo>();
  info->properties[kNamesProperty] = duckdb::Value::LIST(LogicalType::VARCHAR, names);
  return LogicalType::LIST(element).WithExtensionInfo(std::move(info));
}

std::optional<Names> names_in(const LogicalType& type) {
  const auto info = type.GetExtensionInfo();
  if (!info || !info->properties.contains(kNamesProperty)) return std::nullopt;
  return duckdb::ListValue::GetChildren(info->properties.at(kNamesProperty));
}

[[noreturn]] void fail_unnamed() {
  fail(ErrorKind::kInvalidInput,
       "These features have no names. Only those that formula() gives in the same query have");
}

duckdb::Value constant_list(duckdb::ClientContext& context, const duckdb::Expression& argument) {
  if (argument.HasParameter()) throw duckdb::ParameterNotResolvedException();
  duckdb::Value list =
      argument.IsFoldable() ? duckdb::ExpressionExecutor::EvaluateScalar(context, argument) : duckdb::Value();
  if (list.IsNull() || list.type().id() != duckdb::LogicalTypeId::LIST)
    fail(ErrorKind::kInvalidInput, "Features are chosen by a constant list, which {} is not",
         argument.ToString());
  return list;
}

// skipstone_features(names, place, value, place, value, ...): zeros, but for the values. A place may be NULL.
void type_features(duckdb::ResolveScalarFunctionTypesInput& input) {
  duckdb::BoundScalarFunction& function = input.GetBoundFunction();
  const duckdb::Value names =
      guarded([&] { return constant_list(input.GetClientContext(), input.GetArgument(0)); });
  function.SetReturnType(named_list(LogicalType::DOUBLE, duckdb::ListValue::GetChildren(names)));
  for (idx_t i = 1; i < input.GetArgumentCount(); ++i)
    function.GetArguments()[i] = i % 2 == 1 ? LogicalType::BIGINT : LogicalType::DOUBLE;
}

void make_features(duckdb::DataChunk& in, duckdb::ExpressionState& /*state*/, Vector& out) {
  const idx_t width = names_in(out.GetType()).value_or(Names()).size();
  duckdb::ListVector::Reserve(out, in.size() * width);
  duckdb::ListVector::SetListSize(out, in.size() * width);
  auto* cells = duckdb::FlatVector::GetDataMutable<double>(duckdb::ListVector::GetChildMutable(out));
  std::fill_n(cells, in.size() * width, 0);
  for (idx_t row = 0; row < in.size(); ++row)
    duckdb::FlatVector::GetDataMutable<duckdb::list_entry_t>(out)[row] = {row * width, width};
  const bool is_constant = in.AllConstant();
  for (idx_t column = 1; column + 1 < in.ColumnCount(); column += 2) {
    Vector& places = in.data[column];
    Vector& values = in.data[column + 1];
    places.Flatten();
    values.Flatten();
    for (idx_t row = 0; row < in.size(); ++row) {
      const auto place = static_cast<idx_t>(duckdb::FlatVector::GetData<int64_t>(places)[row]);
      if (!duckdb::FlatVector::IsNull(places, row) && place < width)
        cells[(row * width) + place] = duckdb::FlatVector::GetData<double>(values)[row];
    }
  }
  if (is_constant) out.SetVectorType(duckdb::VectorType::CONSTANT_VECTOR);
}

struct Places final : duckdb::FunctionData {
  std::vector<idx_t> chosen;

  duckdb::unique_ptr<duckdb::FunctionData> Copy() const override { return duckdb::make_uniq<Places>(*this); }
  bool Equals(const duckdb::FunctionData& other) const override {
    return chosen == other.Cast<Places>().chosen;
  }
};

idx_t place_of(const duckdb::Value& choice, const std::optional<Names>& names) {
  if (choice.IsNull()) fail(ErrorKind::kInvalidInput, "vector_slice cannot choose NULL");
  if (choice.type().IsIntegral()) {
    const auto index = choice.GetValue<int64_t>();
    if (index < 0) fail(ErrorKind::kInvalidInput, "Indices count from 0, and cannot be {}", index);
    if (names && std::cmp_greater_equal(index, names->size()))
      fail(ErrorKind::kInvalidInput, "The index {} is past the end of {} features. Indices count from 0",
           index, names->size());
    return index;
  }
  if (choice.type().id() != duckdb::LogicalTypeId::VARCHAR)
    fail(ErrorKind::kInvalidInput, "vector_slice takes whole numbers or names, not {}", choice.ToString());
  if (!names) fail_unnamed();
  duckdb::vector<std::string> known;
  for (const duckdb::Value& name : *names) known.push_back(name.ToString());
  const auto matches = std::ranges::count(known, choice.ToString());
  if (matches > 1)
    fail(ErrorKind::kInvalidInput, "Several features are named {}. Use an index", choice.ToString());
  if (matches == 0) {
    fail(ErrorKind::kInvalidInput, "There is no feature {}{}", choice.ToString(),
         duckdb::StringUtil::CandidatesErrorMessage(known, choice.ToString(), "Did you mean"));
  }
  return std::ranges::find(known, choice.ToString()) - known.begin();
}

duckdb::unique_ptr<duckdb::FunctionData> bind_slice(duckdb::BindScalarFunctionInput& input) {
  duckdb::ClientContext& context = input.GetClientContext();
  auto& arguments = input.GetArguments();
  if (arguments[0]->HasParameter()) throw duckdb::ParameterNotResolvedException();
  arguments[0] = duckdb::BoundCastExpression::AddArrayCastToList(context, std::move(arguments[0]));
  const LogicalType type = arguments[0]->GetReturnType();
  if (type.id() != duckdb::LogicalTypeId::LIST)
    fail(ErrorKind::kInvalidInput, "vector_slice takes a list, not a value of type {}", type.ToString());
  const std::optional<Names> names = names_in(type);
  auto places = duckdb::make_uniq<Places>();
  Names kept;
  for (size_t i = 1; i < arguments.size(); ++i) {
    const duckdb::Value choices = constant_list(context, *arguments[i]);
    for (const duckdb::Value& choice : duckdb::ListValue::GetChildren(choices)) {
      const idx_t place = place_of(choice, names);
      if (std::ranges::count(places->chosen, place) > 0)
        fail(ErrorKind::kInvalidInput, "The feature {} is chosen twice", choice.ToString());
      places->chosen.push_back(place);
      if (names) kept.push_back((*names)[place]);
    }
  }
  if (places->chosen.empty()) fail(ErrorKind::kInvalidInput, "vector_slice needs at least one index or name");
  duckdb::BoundScalarFunction& function = input.GetBoundFunction();
  function.GetArguments()[0] = type;
  function.SetReturnType(names ? named_list(duckdb::ListType::GetChildType(type), kept) : type);
  return places;
}

void slice(duckdb::DataChunk& in, duckdb::ExpressionState& state, Vector& out) {
  const std::vector<idx_t>& chosen =
      state.expr.Cast<duckdb::BoundFunctionExpression>().BindInfo()->Cast<Places>().chosen;
  const idx_t last = std::ranges::max(chosen);
  duckdb::UnifiedVectorFormat lists;
  in.data[0].ToUnifiedFormat(lists);
  duckdb::SelectionVector picks(in.size() * chosen.size());
  idx_t count = 0;
  for (idx_t row = 0; row < in.size(); ++row) {
    const idx_t place = lists.sel->get_index(row);
    if (!lists.validity.RowIsValid(place)) {
      duckdb::FlatVector::SetNull(out, row, true);
      continue;
    }
    const duckdb::list_entry_t list =
        duckdb::UnifiedVectorFormat::GetData<duckdb::list_entry_t>(lists)[place];
    if (last >= list.length) {
      throw duckdb::InvalidInputException(
          "The index %llu is past the end of %llu features. Indices count from 0", last, list.length);
    }
    duckdb::FlatVector::GetDataMutable<duckdb::list_entry_t>(out)[row] = {count, chosen.size()};
    for (const idx_t index : chosen) picks.set_index(count++, list.offset + index);
  }
  duckdb::ListVector::Append(out, duckdb::ListVector::GetChild(in.data[0]), picks, count);
  if (in.AllConstant()) out.SetVectorType(duckdb::VectorType::CONSTANT_VECTOR);
}

duckdb::unique_ptr<duckdb::Expression> bind_feature_names(duckdb::FunctionBindExpressionInput& input) {
  return guarded([&] {
    const std::optional<Names> names = names_in(input.children[0]->GetReturnType());
    if (!names) fail_unnamed();
    return duckdb::make_uniq<duckdb::BoundConstantExpression>(
        duckdb::Value::LIST(LogicalType::VARCHAR, *names));
  });
}

}  // namespace

void register_feature_vectors(duckdb::ExtensionLoader& loader) {
  const LogicalType any = LogicalType::ANY;
  const LogicalType texts = LogicalType::LIST(LogicalType::VARCHAR);
  duckdb::ScalarFunction features("skipstone_features", ArgumentTypes{texts}, any, make_features);
  features.SetResolveTypesCallback(type_features);
  features.GetSignature().AddArgs("places_and_values", any);
  features.SetNullHandling(duckdb::FunctionNullHandling::SPECIAL_HANDLING);
  loader.RegisterFunction(features);

  duckdb::ScalarFunction slicer("vector_slice", ArgumentTypes{any, any}, any, slice);
  slicer.SetBindCallback(
      [](duckdb::BindScalarFunctionInput& input) { return guarded([&] { return bind_slice(input); }); });
  slicer.GetSignature().AddArgs("more_choices", any);
  slicer.SetFallible();
  loader.RegisterFunction(slicer);

  duckdb::ScalarFunction names("feature_names", ArgumentTypes{any}, texts, nullptr);
  names.SetBindExpressionCallback(bind_feature_names);
  loader.RegisterFunction(names);
}

}  // namespace skipstone::sql
