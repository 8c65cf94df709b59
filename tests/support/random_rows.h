// Random schemas, and rows whose columns call for each of Parquet's encodings.
#pragma once

#include <arrow/api.h>

#include <map>
#include <random>

#include "base/error.h"
#include "iceberg/types/arrow_schema.h"

namespace skipstone::testing {

class RandomRows {
  using Field = iceberg::Field;
  using Type = iceberg::Type;
  using TypeId = iceberg::TypeId;

 public:
  explicit RandomRows(int seed) : random_(seed) {
    for (int i = 0; i < 5; ++i) schema.fields.push_back(field("c" + std::to_string(i), i));
  }

  // A slice, so that every array has an offset.
  std::shared_ptr<arrow::RecordBatch> batch(int64_t rows) {
    constexpr int64_t kSkipped = 3;
    arrow::ArrayVector columns;
    for (const Field& column : schema.fields) {
      const auto builder = check(arrow::MakeBuilder(iceberg::to_arrow(column.type)));
      for (int64_t row = -kSkipped; row < rows; ++row) {
        is_recording_ = row >= 0;
        append(column, *builder);
      }
      columns.push_back(check(builder->Finish())->Slice(kSkipped));
    }
    return arrow::RecordBatch::Make(iceberg::to_arrow(schema), rows, columns);
  }

  iceberg::Schema schema;
  std::map<int, std::vector<Value>> leaf_values;  // with a NULL for each NULL or empty thing around the leaf

 private:
  enum class Spread { kFew, kRuns, kRising, kSmall, kAny, kCount };
  enum class Nulls { kNone, kSome, kStretches, kAll, kCount };
  struct Habits {
    Spread spread;
    Nulls nulls;
    bool has_nan;
    int64_t made = 0;
  };

  int below(int limit) { return static_cast<int>(random_() % limit); }

  Field field(std::string name, int depth, bool required = false) {
    Field result{.id = next_id_++, .name = std::move(name), .required = required || below(4) == 0};
    habits_[result.id] = {Spread(below(int(Spread::kCount))),
                          result.required ? Nulls::kNone : Nulls(below(10) == 0 ? 3 : below(3)),
                          below(2) == 0};
    Type& type = result.type;
    type.id =
        TypeId(depth > 1 && below(3) > 0 ? int(TypeId::kStruct) + below(3) : below(int(TypeId::kStruct)));
    if (type.id == TypeId::kDecimal) type.precision = std::array{1, 9, 10, 18, 19, 28, 38}[below(7)];
    if (type.id == TypeId::kFixed) type.length = 1 + below(20);
    if (type.id == TypeId::kStruct) type.children = {field("a", depth - 1), field("b", depth - 1)};
    if (type.id == TypeId::kList) type.children = {field("element", depth - 1)};
    if (type.id == TypeId::kMap) type.children = {field("key", 0, true), field("value", depth - 1)};
    return result;
  }

  int64_t number(const Habits& habits) {
    constexpr std::array<int64_t, 7> kEdges = {INT64_MIN, INT32_MIN, -1, 0, 1, INT32_MAX, INT64_MAX};
    if (habits.spread == Spread::kFew) return kEdges[below(kEdges.size())];
    if (habits.spread == Spread::kRuns) return habits.made / 37 % 300;
    if (habits.spread == Spread::kRising) return habits.made * 7 - 1000 + below(5);
    return habits.spread == Spread::kSmall ? below(900) - 450 : static_cast<int64_t>(random_());
  }

  Value value(const Type& type, const Habits& habits) {
    const int64_t n = number(habits);
    switch (type.value_kind()) {
      case Value::Kind::kReal: {
        const std::array<double, 6> odd = {-0.0, 0.0, INFINITY, -INFINITY, NAN, -NAN};
        const double real = below(200) == 0 ? odd[below(habits.has_nan ? 6 : 4)] : static_cast<double>(n) / 3;
        return Value::real(type.id == TypeId::kFloat ? static_cast<float>(real) : real);
      }
      case Value::Kind::kDecimal: {
        Int128 limit = 1;
        for (int i = 0; i < type.precision; ++i) limit *= 10;
        return Value::decimal(Int128{n} * (n % 2 == 0 ? 1 : INT64_MAX) % limit);
      }
      case Value::Kind::kBytes: {
        std::string bytes =
            type.id == TypeId::kString ? std::to_string(n) : std::string((const char*)&n, sizeof n);
        if (type.id == TypeId::kString) {
          for (int64_t i = n % 5 == 0 ? 70 : n % 9; i > 0; --i) bytes.insert(0, "ß");
        } else {
          bytes.resize(type.id == TypeId::kUuid    ? 16
                       : type.id == TypeId::kFixed ? type.length
                                                   : n & 127,
                       '\xFF');
        }
        return Value::bytes(bytes);
      }
      default:
        if (type.id == TypeId::kBoolean) return Value::integer(n & 1);
        if (type.id == TypeId::kTime) return Value::integer(n & 0xFFFFFFFF);
        return Value::integer(type.id == TypeId::kInt || type.id == TypeId::kDate ? static_cast<int32_t>(n)
                                                                                  : n);
    }
  }

  void record(const Field& field, const Value& value) {
    for (const Field& child : field.type.children) record(child, value);
    if (is_recording_ && !field.type.is_nested()) leaf_values[field.id].push_back(value);
  }

  void append(const Field& field, arrow::ArrayBuilder& builder) {
    Habits& habits = habits_[field.id];
    ++habits.made;
    if (habits.nulls == Nulls::kAll || (habits.nulls == Nulls::kSome && below(5) == 0) ||
        (habits.nulls == Nulls::kStretches && habits.made / 250 % 2 == 0)) {
      check(builder.AppendNull());
      return record(field, {});
    }
    const std::vector<Field>& children = field.type.children;
    if (!field.type.is_nested()) {
      const Value made = value(field.type, habits);
      check(builder.AppendArraySlice(*iceberg::repeat_value(made, field.type, 1)->data(), 0, 1));
      return record(field, made);
    }
    if (field.type.id == TypeId::kStruct) {
      check(static_cast<arrow::StructBuilder&>(builder).Append());
      for (int i = 0; i < 2; ++i) append(children[i], *builder.child(i));
      return;
    }
    const int length = below(4);
    if (length == 0) record(field, {});
    if (field.type.id == TypeId::kList) {
      auto& list = static_cast<arrow::ListBuilder&>(builder);
      check(list.Append());
      for (int i = 0; i < length; ++i) append(children[0], *list.value_builder());
      return;
    }
    auto& map = static_cast<arrow::MapBuilder&>(builder);
    check(map.Append());
    for (int i = 0; i < length; ++i) {
      append(children[0], *map.key_builder());
      append(children[1], *map.item_builder());
    }
  }

  std::mt19937_64 random_;
  int next_id_ = 1;
  std::map<int, Habits> habits_;
  bool is_recording_ = false;
};

}  // namespace skipstone::testing
