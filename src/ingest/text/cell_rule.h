// How the text of one column becomes values of one type. A rule never rounds, cuts or guesses: text that it
// cannot read exactly, in the spelling that it was told to expect, does not fit. Thread-safe.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "iceberg/types/schema.h"
#include "ingest/text/dates.h"
#include "ingest/text/spelling.h"

namespace skipstone::ingest {

using sql::TimeZone;

// NA, NULL, \N and the like.
bool is_null_word(std::string_view text);

struct CellRule {
  iceberg::Type type{.id = iceberg::TypeId::kString};  // a primitive one
  char decimal_point = '.';
  DateOrder date_order = DateOrder::kUnknown;
  std::vector<sql::DateFormat> date_formats;  // the user's, tried first
  TimeZone time_zone;                         // of a time without an offset, in a zoned column; empty for UTC

  bool takes_groups = false;       // thousands marks
  bool takes_point = false;        // a point or an exponent, as in 12.0 for an integer
  bool takes_midnight = false;     // a date with a time of 00:00
  bool takes_null_words = false;   // outside string columns
  bool takes_any_boolean = false;  // 1, yes and t as well as true
  bool takes_naive_time = false;   // a time without an offset, in a zoned column
  // The user named the type, which is a cast. So a number's adornments may go, as may a time's offset, and
  // digits past the precision of a float or a time.
  bool is_forced = false;

  // For a type that is known and a writer that is a program.
  static CellRule lenient(iceberg::Type type);

  bool is_text() const;  // the cell is the value, spaces and all
  // These take trimmed text. Each serves the types whose values are of its kind.
  bool is_null(std::string_view text) const {
    return text.empty() || (takes_null_words && is_null_word(text));
  }
  bool read(std::string_view text, int64_t& out) const;
  bool read(std::string_view text, double& out) const;
  bool read(std::string_view text, Int128& out) const;
  bool read(const Moment& moment, int64_t& out) const;  // as a date or a timestamp

  // Any kind, untrimmed. Nothing when the text does not fit.
  std::optional<Value> read(std::string_view text) const;

 private:
  std::optional<Number> number(std::string_view text) const;
  bool read_integer(std::string_view text, int64_t& out) const;
};

}  // namespace skipstone::ingest
