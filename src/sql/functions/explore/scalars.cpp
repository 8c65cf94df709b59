#include <DataSketches/MurmurHash3.h>

#include <duckdb/catalog/catalog_entry/scalar_function_catalog_entry.hpp>
#include <duckdb/common/random_engine.hpp>
#include <duckdb/common/vector_operations/binary_executor.hpp>
#include <numbers>

#include "sql/functions/explore/functions.h"

namespace skipstone::sql {
namespace {

using duckdb::idx_t;
using duckdb::LogicalType;
using duckdb::Vector;
using Distribution = double (*)(uint64_t, uint64_t);  // of 128 random bits

double uniform(uint64_t bits, uint64_t /*more*/ = 0) { return static_cast<double>(bits >> 11) * 0x1p-53; }

// The Box-Muller transform. Its inputs are mixed, or randn(seed, key) would follow from rand(seed, key).
double normal(uint64_t bits, uint64_t more) {
  return std::sqrt(-2 * std::log(1 - uniform(more))) *
         std::cos(2 * std::numbers::pi * uniform(fmix64(bits ^ more)));
}

struct Generator final : duckdb::FunctionLocalState {
  std::mt19937_64 bits;
};

// Follows setseed(), as random() does.
duckdb::unique_ptr<duckdb::FunctionLocalState> seed_generator(duckdb::ExpressionState& state,
                                                              const duckdb::BoundFunctionExpression& /*call*/,
                                                              duckdb::FunctionData* /*bound*/) {
  duckdb::RandomEngine& engine = duckdb::RandomEngine::Get(state.GetContext());
  auto generator = duckdb::make_uniq<Generator>();
  const std::scoped_lock lock(engine.lock);
  generator->bits.seed(engine.NextRandomInteger64());
  return generator;
}

template <Distribution distribution>
void draw(duckdb::DataChunk& in, duckdb::ExpressionState& state, Vector& out) {
  std::mt19937_64& bits = duckdb::ExecuteFunctionState::GetFunctionState(state)->Cast<Generator>().bits;
  std::generate_n(duckdb::FlatVector::GetDataMutable<double>(out), in.size(), [&] {
    const uint64_t first = bits();
    return distribution(first, bits());
  });
}

// Users keep samples by these values, so they must never change.
template <Distribution distribution>
double draw_for(int64_t seed, std::string_view key) {
  HashState hash;
  MurmurHash3_x64_128(key.data(), key.size(), fmix64(seed + 1), hash);
  return distribution(fmix64(hash.h1), hash.h2);
}

template <Distribution distribution>
void draw_by_key(duckdb::DataChunk& in, duckdb::ExpressionState& /*state*/, Vector& out) {
  if (in.data[1].GetType().InternalType() == duckdb::PhysicalType::VARCHAR) {
    duckdb::BinaryExecutor::Execute<int64_t, duckdb::string_t, double>(
        in.data[0], in.data[1], out, in.size(), [](int64_t seed, const duckdb::string_t& key) {
          return draw_for<distribution>(seed, {key.GetData(), key.GetSize()});
        });
  } else {
    duckdb::BinaryExecutor::Execute<int64_t, int64_t, double>(
        in.data[0], in.data[1], out, in.size(), [](int64_t seed, int64_t key) {
          const fmt::format_int digits(key);
          return draw_for<distribution>(seed, {digits.data(), digits.size()});
        });
  }
}

// A key is its text, so that widening its type changes nothing. An instant's text would follow the time zone.
void type_key(duckdb::ResolveScalarFunctionTypesInput& input) {
  const LogicalType& type = input.GetArgumentType(1);
  const bool is_number = type == LogicalType::BIGINT || type == LogicalType::TIMESTAMP_TZ;
  input.GetBoundFunction().GetArguments()[1] = is_number ? type : LogicalType::VARCHAR;
}

template <Distribution distribution>
void register_random(duckdb::ExtensionLoader& loader, const duckdb::Identifier& name) {
  duckdb::ScalarFunctionSet both(name);
  duckdb::ScalarFunction fresh(ArgumentTypes{}, LogicalType::DOUBLE, draw<distribution>);
  fresh.SetVolatile();
  fresh.SetInitStateCallback(seed_generator);
  both.AddFunction(fresh);
  duckdb::ScalarFunction keyed(ArgumentTypes{LogicalType::BIGINT, LogicalType::ANY}, LogicalType::DOUBLE,
                               draw_by_key<distribution>);
  keyed.SetResolveTypesCallback(type_key);
  both.AddFunction(keyed);
  loader.RegisterFunction(both);
}

void null_where_any_is(duckdb::DataChunk& in, Vector& out) {
  const bool is_constant = in.AllConstant();
  duckdb::FlatVector::SetSize(out, in.size());
  out.Flatten();
  for (Vector& argument : in.data) {
    duckdb::UnifiedVectorFormat values;
    argument.ToUnifiedFormat(values);
    for (idx_t row = 0; !values.validity.CannotHaveNull() && row < in.size(); ++row) {
      if (!values.validity.RowIsValid(values.sel->get_index(row)))
        duckdb::FlatVector::SetNull(out, row, true);
    }
  }
  if (is_constant) out.SetVectorType(duckdb::VectorType::CONSTANT_VECTOR);
}

// DuckDB's own function chooses the type and compares, so the two differ only in NULL.
void resolve_strict(duckdb::ResolveScalarFunctionTypesInput& input) {
  duckdb::BoundScalarFunction& function = input.GetBoundFunction();
  const duckdb::QualifiedName plain(SYSTEM_CATALOG, DEFAULT_SCHEMA,
                                    function.GetName().StartsWith("least") ? "least" : "greatest");
  const auto& entry =
      duckdb::Catalog::GetEntry<duckdb::ScalarFunctionCatalogEntry>(input.GetClientContext(), plain);
  entry.functions.functions.at(0)->GetResolveTypesCallback()(input);
  function.SetFunctionCallback([compare = function.GetFunctionCallback()](
                                   duckdb::DataChunk& in, duckdb::ExpressionState& state, Vector& out) {
    compare(in, state, out);
    null_where_any_is(in, out);
  });
}

}  // namespace

void register_scalars(duckdb::ExtensionLoader& loader) {
  register_random<uniform>(loader, "rand");
  register_random<normal>(loader, "randn");
  for (const char* name : {"greatest_strict", "least_strict"}) {
    duckdb::ScalarFunction function(name, ArgumentTypes{LogicalType::ANY}, LogicalType::ANY, nullptr);
    function.SetResolveTypesCallback(resolve_strict);
    function.GetSignature().AddArgs("more", LogicalType::ANY);
    function.SetNullHandling(duckdb::FunctionNullHandling::SPECIAL_HANDLING);
    loader.RegisterFunction(function);
  }
}

}  // namespace skipstone::sql
