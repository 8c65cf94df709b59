// Single values and partition transforms.
#include <arrow/api.h>

#include <limits>
#include <random>

#include "iceberg/types/arrow_schema.h"
#include "iceberg/types/partition_spec.h"
#include "iceberg/types/single_value.h"
#include "support/errors.h"

namespace skipstone::iceberg {
namespace {

using namespace std::string_literals;

const Type kInt{TypeId::kInt};
const Type kLong{TypeId::kLong};
const Type kDate{TypeId::kDate};
const Type kTimestamp{TypeId::kTimestamp};
const Type kString{TypeId::kString};
const Type kMoney{TypeId::kDecimal, 9, 2};

Value value_of(std::string_view text, const Type& type) {
  Value value = parse_iso_text(text, type);
  EXPECT_FALSE(value.is_null()) << text;
  return value;
}

Value transformed(std::string_view transform, std::string_view text, const Type& type) {
  return Transform::parse(transform).apply(value_of(text, type), type);
}

std::string shown(std::string_view transform, std::string_view text, const Type& type) {
  return Transform::parse(transform).to_human(transformed(transform, text, type), type);
}

TEST(Transform, BucketsHashAsTheSpecificationsTestValues) {
  const std::vector<std::tuple<Type, std::string, int32_t>> vectors = {
      {kInt, "34", 2017239379},
      {kLong, "34", 2017239379},
      {kMoney, "14.20", -500754589},
      {kDate, "2017-11-16", -653330422},
      {{TypeId::kTime}, "22:31:08", -662762989},
      {kTimestamp, "2017-11-16T22:31:08", -2047944441},
      {kTimestamp, "2017-11-16T22:31:08.000001", -1207196810},
      {{TypeId::kTimestampTz}, "2017-11-16T14:31:08-08:00", -2047944441},
      {{TypeId::kTimestampNs}, "2017-11-16T22:31:08.000001001", -1207196810},
      {{TypeId::kTimestampTzNs}, "2017-11-16T14:31:08.000001001-08:00", -1207196810},
      {kString, "iceberg", 1210000089},
      {{TypeId::kUuid}, "f79c3e09-677c-4bbd-a479-3f349cb785e7", 1488055340},
      {{.id = TypeId::kFixed, .length = 4}, "00010203", -188683207},
      {{TypeId::kBinary}, "00010203", -188683207}};
  for (const auto& [type, text, hash] : vectors) {
    EXPECT_EQ(transformed("bucket[2147483647]", text, type).as_integer(), hash & 0x7fffffff) << text;
    EXPECT_EQ(transformed("bucket[7]", text, type).as_integer(), (hash & 0x7fffffff) % 7) << text;
  }
}

TEST(Transform, TruncationRoundsDownAndKeepsWholeCharacters) {
  EXPECT_EQ(shown("truncate[10]", "1", kInt), "0");
  EXPECT_EQ(shown("truncate[10]", "-1", kLong), "-10");
  EXPECT_EQ(shown("truncate[50]", "10.65", kMoney), "10.50");
  EXPECT_EQ(shown("truncate[50]", "-0.01", kMoney), "-0.50");
  EXPECT_EQ(shown("truncate[3]", "iceberg", kString), "ice");
  EXPECT_EQ(shown("truncate[2]", "ßé漢", kString), "ßé");
  EXPECT_EQ(transformed("truncate[3]", "0102030405", {TypeId::kBinary}).as_bytes(), "\x01\x02\x03");
  EXPECT_EQ(shown("truncate[10]", "-2147483648", kInt), "-2147483648");
}

TEST(Transform, TimesBefore1970RoundDown) {
  for (const auto& [transform, period] : {std::pair{"year", -1}, {"month", -1}, {"day", -1}, {"hour", -6}}) {
    EXPECT_EQ(transformed(transform, "1969-12-31T18:00:00", kTimestamp).as_integer(), period) << transform;
  }
  EXPECT_EQ(shown("month", "1969-12-31", kDate), "1969-12");
  EXPECT_EQ(shown("hour", "1969-12-31T18:59:59.999999", kTimestamp), "1969-12-31-18");
}

TEST(Transform, PeriodsAreThoseOfUtc) {
  EXPECT_EQ(transformed("year", "2031-01-01T08:30:00+09:00", {TypeId::kTimestampTz}).as_integer(), 60);
  EXPECT_EQ(transformed("month", "2031-01-01T08:30:00+09:00", {TypeId::kTimestampTz}).as_integer(), 731);
}

TEST(Transform, AllButBucketKeepOrderOverTheWholeRange) {
  std::mt19937_64 random(1);
  std::vector<int64_t> times = {std::numeric_limits<int64_t>::min(), std::numeric_limits<int64_t>::max()};
  for (int i = 0; i < 2000; ++i) times.push_back(static_cast<int64_t>(random()) >> (i % 40));
  std::ranges::sort(times);
  for (const std::string_view name : {"year", "month", "day", "hour", "truncate[1000]"}) {
    const Transform transform = Transform::parse(name);
    const Type& type = transform.accepts(kTimestamp) ? kTimestamp : kLong;
    const auto result = [&](int64_t time) {
      return transform.apply(Value::integer(time), type).as_integer();
    };
    EXPECT_TRUE(std::ranges::is_sorted(times, {}, result)) << name;
    EXPECT_TRUE(transform.apply({}, type).is_null());
  }
}

TEST(Transform, AnUnknownOneKeepsItsSpellingAndIsNeverApplied) {
  for (const std::string name : {"zigzag[4]", "bucket[0]", "bucket", "day[1]", "bucket[4]x"}) {
    const Transform transform = Transform::parse(name);
    EXPECT_EQ(transform.to_string(), name);
    EXPECT_THAT([&] { transform.apply(Value::integer(1), kInt); },
                testing::fails_with(ErrorKind::kUnsupported, name));
  }
}

TEST(PartitionPath, EscapesNamesAndValuesAndFitsAFileName) {
  const Schema schema{.fields = {{1, "unit", kString}}};
  const PartitionSpec spec{.fields = {{1, 1000, "lot#no"}}};
  EXPECT_EQ(spec.path_of({Value::bytes("../km/h")}, schema), "lot%23no=..%2Fkm%2Fh");
  EXPECT_EQ(spec.path_of({Value()}, schema), "lot%23no=null");
  EXPECT_LE(spec.path_of({Value::bytes(std::string(1000, '/'))}, schema).size(), 255);
}

TEST(SingleValue, EveryTypeSurvivesBytesTextAndArrow) {
  const std::vector<std::pair<Type, std::string>> values = {
      {{TypeId::kBoolean}, "true"},
      {kInt, "-2147483648"},
      {kLong, "9223372036854775807"},
      {{TypeId::kFloat}, "0.1"},
      {{TypeId::kDouble}, "-1e+300"},
      {kMoney, "-0.01"},
      {{TypeId::kDecimal, 38, 0}, "-" + std::string(38, '9')},
      {kDate, "0001-01-01"},
      {{TypeId::kTime}, "23:59:59.999999"},
      {kTimestamp, "1969-12-31T23:59:59.999999"},
      {{TypeId::kTimestampTzNs}, "2262-01-01T00:00:00.000000001+00:00"},
      {kString, "a\0é"s},
      {{TypeId::kUuid}, "e0000000-0000-0000-0000-0000000000ff"},
      {{.id = TypeId::kFixed, .length = 2}, "00ff"},
      {{TypeId::kBinary}, ""}};
  for (const auto& [type, text] : values) {
    const Value value = value_of(text, type);
    EXPECT_EQ(to_iso_text(value, type), text);
    EXPECT_EQ(decode_value(encode_value(value, type), type), value) << text;
    EXPECT_EQ(value_at(*repeat_value(value, type, 3), 2), value) << text;
  }
}

TEST(SingleValue, DecimalsTakeTheFewestBytesAndKeepTheirSign) {
  const Type wide{TypeId::kDecimal, 20, 2};
  EXPECT_EQ(encode_value(Value::decimal(-750), wide), "\xfd\x12");
  EXPECT_EQ(encode_value(Value::decimal(128), wide), "\x00\x80"s);
  EXPECT_EQ(encode_value(Value::decimal(-128), wide), "\x80");
  EXPECT_EQ(decode_value("\xfd\x12", wide), Value::decimal(-750));
}

TEST(SingleValue, BoundsFromBeforeAPromotionAreWidened) {
  EXPECT_EQ(decode_value(encode_value(Value::integer(-3), kInt), kLong), Value::integer(-3));
  EXPECT_EQ(decode_value(encode_value(Value::real(0.1F), {TypeId::kFloat}), {TypeId::kDouble}),
            Value::real(0.1F));
  EXPECT_EQ(decode_value(encode_value(Value::integer(-1), kDate), kTimestamp),
            Value::integer(-86'400'000'000));
}

TEST(SingleValue, WhatIsNoValueOfTheTypeIsNull) {
  EXPECT_TRUE(decode_value("abc", kLong).is_null());
  EXPECT_TRUE(decode_value("", kMoney).is_null());
  EXPECT_TRUE(decode_value("short", {TypeId::kUuid}).is_null());
  EXPECT_TRUE(parse_iso_text("1.005", kMoney).is_null());
  EXPECT_TRUE(parse_iso_text("2023-02-29", kDate).is_null());
  EXPECT_TRUE(parse_iso_text("2147483648", kInt).is_null());
}

}  // namespace
}  // namespace skipstone::iceberg
