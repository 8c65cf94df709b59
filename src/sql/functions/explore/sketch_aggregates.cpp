// Aggregates in bounded memory, on Apache DataSketches.
#include <DataSketches/frequent_items_sketch.hpp>
#include <DataSketches/kll_sketch.hpp>

#include "base/value.h"
#include "sql/functions/explore/functions.h"

namespace skipstone::sql {
namespace {

using duckdb::idx_t;
using duckdb::LogicalType;
using duckdb::UnifiedVectorFormat;
using duckdb::Vector;

// Rows [begin, end) of an aggregate's arguments, the first of which is in `values`.
struct ArgumentRows {
  Vector* arguments;
  const UnifiedVectorFormat& values;
  idx_t begin;
  idx_t end;
};

// An aggregate whose state is an object with add(ArgumentRows), merge() and result(type), made from its first
// rows.
template <typename Summary>
struct ObjectAggregate {
  using State = std::optional<Summary>;

  static State& state_at(const UnifiedVectorFormat& states, idx_t row) {
    return *UnifiedVectorFormat::GetData<State*>(states)[states.sel->get_index(row)];
  }
  static UnifiedVectorFormat unified(const Vector& vector) {
    UnifiedVectorFormat format;
    vector.ToUnifiedFormat(format);
    return format;
  }
  static void add(State& state, const ArgumentRows& rows) {
    (state ? *state : state.emplace(rows)).add(rows);
  }

  static duckdb::AggregateFunction function(const duckdb::Identifier& name,
                                            const duckdb::vector<LogicalType>& arguments,
                                            const LogicalType& result) {
    using Input = duckdb::AggregateInputData;
    duckdb::AggregateFunction made(
        name, arguments, result, [](duckdb::AggregateStateInput&) -> idx_t { return sizeof(State); },
        [](duckdb::AggregateStateInput&, duckdb::data_ptr_t* states, idx_t count) {
          for (idx_t i = 0; i < count; ++i) new (states[i]) State();
        },
        [](Vector* inputs, Input&, idx_t, Vector& states, idx_t count) {
          const auto values = unified(inputs[0]);
          const auto targets = unified(states);
          // Neighbouring rows of one group, which without GROUP BY are all of them, are added at once.
          for (idx_t begin = 0, end = 0; begin < count; begin = end) {
            State& state = state_at(targets, begin);
            while (end < count && &state_at(targets, end) == &state) ++end;
            add(state, {inputs, values, begin, end});
          }
        },
        [](Vector& sources, Vector& states, Input&, idx_t count) {
          const auto from = unified(sources);
          const auto to = unified(states);
          for (idx_t row = 0; row < count; ++row) {
            const State& source = state_at(from, row);
            State& target = state_at(to, row);
            if (source && target) target->merge(*source);
            if (source && !target) target.emplace(*source);
          }
        },
        [](Vector& states, duckdb::AggregateFinalizeInputData&, Vector& out, idx_t count, idx_t offset) {
          const auto all = unified(states);
          for (idx_t row = 0; row < count; ++row) {
            const State& state = state_at(all, row);
            out.SetValue(offset + row, state ? state->result(out.GetType()) : duckdb::Value(out.GetType()));
          }
        },
        duckdb::FunctionNullHandling::SPECIAL_HANDLING);
    made.SetStateDestructorCallback([](Vector& states, Input&, idx_t count) {
      const auto all = unified(states);
      for (idx_t row = 0; row < count; ++row) std::destroy_at(&state_at(all, row));
    });
    return made;
  }
};

// Deviations are summed around each part's own mean, so that large values with a small spread keep their
// digits.
struct Moments {
  double count = 0;
  double mean = 0;
  double squares = 0;

  static Moments of(std::span<const double> values) {
    Moments moments{.count = static_cast<double>(values.size())};
    moments.mean = std::accumulate(values.begin(), values.end(), 0.0) / moments.count;
    for (const double value : values) moments.squares += (value - moments.mean) * (value - moments.mean);
    return moments;
  }

  void merge(const Moments& more) {
    if (more.count == 0) return;
    const double step = more.mean - mean;
    const double share = more.count / (count + more.count);
    squares += more.squares + (count == 0 ? 0 : step * step * count * share);
    mean += std::isfinite(step) ? step * share : more.mean;
    count += more.count;
  }
};

// The mean, the sample deviation and the quartiles of a column whose cells are stored as `Cell`.
template <typename Cell>
class Description {
 public:
  explicit Description(const ArgumentRows& rows) : type_(rows.arguments[0].GetType()) {}

  void add(const ArgumentRows& rows) {
    std::array<double, STANDARD_VECTOR_SIZE> numbers;
    size_t count = 0;
    const auto* cells = reinterpret_cast<const StoredCell*>(rows.values.data);
    for (idx_t row = rows.begin; row < rows.end; ++row) {
      const idx_t place = rows.values.sel->get_index(row);
      if (!rows.values.validity.RowIsValid(place)) continue;
      numbers[count++] = static_cast<double>(cells[place]);
      sketch_.update(key_of(cells[place]));
    }
    if (count > 0) moments_.merge(Moments::of({numbers.data(), count}));
  }

  void merge(const Description& more) {
    moments_.merge(more.moments_);
    sketch_.merge(more.sketch_);
  }

  duckdb::Value result(const LogicalType& type) const {
    if (sketch_.is_empty()) return duckdb::Value(type);
    const double unit =
        type_.id() == duckdb::LogicalTypeId::DECIMAL ? std::pow(10, duckdb::DecimalType::GetScale(type_)) : 1;
    duckdb::vector<duckdb::Value> members{
        moments_.mean / unit, moments_.count > 1
                                  ? duckdb::Value(std::sqrt(moments_.squares / (moments_.count - 1)) / unit)
                                  : duckdb::Value()};
    const auto sorted = sketch_.get_sorted_view();
    for (const double rank : {0.25, 0.5, 0.75}) {
      Vector quartile(type_, 1);
      const Cell cell = cell_of(sorted.get_quantile(rank));
      std::memcpy(duckdb::FlatVector::GetDataMutable(quartile), &cell, sizeof(cell));
      duckdb::FlatVector::SetSize(quartile, 1);
      members.push_back(quartile.GetValue(0));
    }
    return duckdb::Value::STRUCT(type, std::move(members));
  }

 private:
  using StoredCell [[gnu::aligned(alignof(int16_t))]] = Cell;
  using Key = std::conditional_t<std::is_same_v<Cell, Int128>, Int128, int64_t>;
  // Ranks are then within one part in 10,000, as Spark's are.
  static constexpr uint16_t kAccuracy = 32768;

  // The sketch would drop NaN, which SQL puts above every number. So it gets integers in the same order.
  static int64_t flip_negative(int64_t bits) { return bits < 0 ? bits ^ INT64_MAX : bits; }
  static Key key_of(Cell cell) {
    if constexpr (std::is_floating_point_v<Cell>) {
      return flip_negative(
          std::bit_cast<int64_t>(std::isnan(cell) ? std::numeric_limits<double>::quiet_NaN() : double{cell}));
    } else {
      return cell;
    }
  }
  static Cell cell_of(Key key) {
    if constexpr (std::is_floating_point_v<Cell>) {
      return static_cast<Cell>(std::bit_cast<double>(flip_negative(key)));
    } else {
      return static_cast<Cell>(key);
    }
  }

  LogicalType type_;
  Moments moments_;
  datasketches::kll_sketch<Key> sketch_{kAccuracy};
};

duckdb::unique_ptr<duckdb::FunctionData> bind_description(duckdb::BindAggregateFunctionInput& input) {
  duckdb::BoundAggregateFunction& function = input.GetBoundFunction();
  const LogicalType& type = input.GetArguments()[0]->GetReturnType();
  const LogicalType result = LogicalType::STRUCT({{"mean", LogicalType::DOUBLE},
                                                  {"stddev", LogicalType::DOUBLE},
                                                  {"q25", type},
                                                  {"q50", type},
                                                  {"q75", type}});
  const auto use = [&]<typename Cell>(Cell) {
    function.ReplaceImplementation(
        ObjectAggregate<Description<Cell>>::function(function.GetName(), {type}, result));
    return nullptr;
  };
  switch (type.InternalType()) {
    case duckdb::PhysicalType::INT16:
      return use(int16_t{});
    case duckdb::PhysicalType::INT32:
      return use(int32_t{});
    case duckdb::PhysicalType::INT64:
      return use(int64_t{});
    case duckdb::PhysicalType::INT128:
      return use(Int128{});
    case duckdb::PhysicalType::FLOAT:
      return use(float{});
    case duckdb::PhysicalType::DOUBLE:
      return use(double{});
    default:
      throw duckdb::BinderException("A %s has no quartiles", type.ToString());
  }
}

// The texts that make up at least a given share of the rows, NULL among them. Its upper bounds always hold.
class FrequentItems {
 public:
  explicit FrequentItems(const ArgumentRows& rows)
      : support_(std::clamp(rows.arguments[1].GetValue(rows.begin).GetValue<double>(), kLeastSupport, 1.0)),
        sketch_(std::bit_width(static_cast<uint64_t>(std::max(kSlotsPerItem / support_, kFewestSlots)))) {}

  void add(const ArgumentRows& rows) {
    const auto* texts = UnifiedVectorFormat::GetData<duckdb::string_t>(rows.values);
    for (idx_t row = rows.begin; row < rows.end; ++row) {
      const idx_t place = rows.values.sel->get_index(row);
      if (rows.values.validity.RowIsValid(place)) {
        sketch_.update(texts[place].GetString());
      } else {
        ++nulls_;
      }
    }
    rows_ += rows.end - rows.begin;
  }

  // The library takes a sketch that a purge has just emptied for one that never had a row, and drops its
  // error.
  void merge(const FrequentItems& more) {
    lost_error_ += more.lost_error_ + (more.sketch_.is_empty() ? more.sketch_.get_maximum_error() : 0);
    sketch_.merge(more.sketch_);
    nulls_ += more.nulls_;
    rows_ += more.rows_;
  }

  duckdb::Value result(const LogicalType& type) const {
    constexpr double kRounding = 1 - 1e-12;
    const double needed = kRounding * support_ * static_cast<double>(rows_);
    if (static_cast<double>(sketch_.get_maximum_error() + lost_error_) >= needed)
      throw duckdb::InvalidInputException(
          "These values defeat the sketch, which might miss an item. Use GROUP BY");
    std::vector<std::tuple<uint64_t, uint64_t, std::optional<std::string>>> found{
        {nulls_, nulls_, std::nullopt}};
    for (const auto& item : sketch_.get_frequent_items(datasketches::NO_FALSE_NEGATIVES, 0))
      found.emplace_back(item.get_upper_bound() + lost_error_, item.get_lower_bound(), item.get_item());
    std::erase_if(found, [&](const auto& item) { return static_cast<double>(std::get<0>(item)) < needed; });
    std::ranges::sort(found, {},
                      [](const auto& item) { return std::pair(~std::get<0>(item), std::get<2>(item)); });
    const LogicalType& item_type = duckdb::ListType::GetChildType(type);
    duckdb::vector<duckdb::Value> items;
    for (const auto& [most, least, text] : found) {
      items.push_back(
          duckdb::Value::STRUCT(item_type, {text ? duckdb::Value(*text) : duckdb::Value(),
                                            duckdb::Value::UBIGINT(least), duckdb::Value::UBIGINT(most)}));
    }
    return duckdb::Value::LIST(item_type, std::move(items));
  }

 private:
  // The error is at most 3.5 rows for each slot, and so about a tenth of the support.
  static constexpr double kSlotsPerItem = 32;
  static constexpr double kFewestSlots = 1023;

  double support_;
  datasketches::frequent_items_sketch<std::string> sketch_;
  uint64_t rows_ = 0;
  uint64_t nulls_ = 0;
  uint64_t lost_error_ = 0;
};

}  // namespace

void register_sketch_aggregates(duckdb::ExtensionLoader& loader) {
  auto describe = ObjectAggregate<Description<double>>::function("skipstone_describe", {LogicalType::ANY},
                                                                 LogicalType::ANY);
  describe.SetBindCallback(bind_description);
  loader.RegisterFunction(describe);
  const LogicalType item = LogicalType::STRUCT({{"item", LogicalType::VARCHAR},
                                                {"min_count", LogicalType::BIGINT},
                                                {"max_count", LogicalType::BIGINT}});
  loader.RegisterFunction(ObjectAggregate<FrequentItems>::function(
      "skipstone_frequent", {LogicalType::VARCHAR, LogicalType::DOUBLE}, LogicalType::LIST(item)));
}

}  // namespace skipstone::sql
