// What a text column's cells look like, and the rule that follows from it.
//
// Every cell is tried under each reading (decimal point or comma, day or month first). The reading that fits
// them all wins. Where two fit and disagree, other columns of the same files decide, or else the user must.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ingest/text/cell_rule.h"
#include "ingest/text/text_file.h"

namespace skipstone::ingest {

// What the user said, or the files show, about spelling.
struct Conventions {
  std::optional<char> decimal_point;
  DateOrder date_order = DateOrder::kUnknown;
  std::vector<sql::DateFormat> date_formats;
  bool may_be_european = false;  // separated by semicolons, where 1.234 may well be a thousand and more
};

class ColumnProfile {
 public:
  explicit ColumnProfile(std::string name, std::vector<sql::DateFormat> date_formats = {});

  void add(std::string_view cell, const Place& place);
  void merge(const ColumnProfile& later);

  const std::string& name() const { return name_; }
  bool is_empty() const { return values_ == 0 && null_words_ == 0 && blanks_ == 0; }
  bool has_values() const { return values_ > 0; }  // other than NULL in some spelling

  // Fills in what the user left open, where all columns that show a convention agree on it.
  static Conventions settle(const std::vector<ColumnProfile>& columns, Conventions given);

  // These fail, naming a cell and the option that settles it, where the column is ambiguous. Choices that
  // the user should know of are added to `notes`.
  iceberg::Type infer_type(const Conventions& conventions, std::vector<std::string>& notes) const;
  CellRule rule_for(const iceberg::Type& type, const Conventions& conventions) const;
  // For numbers that a program wrote, which leave nothing to settle.
  iceberg::Type number_type(std::vector<std::string>& notes) const {
    return number_type({.decimal_point = '.'}, notes);
  }
  // Whether infer_type() finds nothing but dates or timestamps.
  bool holds_only_moments() const;
  std::optional<std::string> null_word_note() const;

 private:
  struct Example {
    std::string text;
    Place place;

    explicit operator bool() const { return !text.empty(); }
    void keep_first(std::string_view cell, const Place& where);
    void keep_first(const Example& other) { keep_first(other.text, other.place); }
  };
  struct Reading {
    int64_t fits = 0;
    Example misfit;

    void count(bool fitted, std::string_view cell, const Place& place);
    void merge(const Reading& later);
  };
  struct NumberReading : Reading {
    Example adorned;
    Example marked;  // with a point or a thousands mark
    bool has_point = false;
    bool grouped = false;
    bool is_finite = true;
    bool exceeds_long = false;
    bool exceeds_double = false;
    int whole_digits = 0;
    int scale = 0;

    void add(std::string_view cell, char point, const Place& place);
    void merge(const NumberReading& later);
  };
  struct MomentReading : Reading {
    Example naive;
    Example zoned;
    Example nanos;
    bool has_time = false;

    void add(const std::optional<Moment>& moment, std::string_view cell, const Place& place);
    void merge(const MomentReading& later);
  };

  char choose_point(const Conventions& conventions) const;
  DateOrder choose_order(const Conventions& conventions) const;
  iceberg::Type number_type(const Conventions& conventions, std::vector<std::string>& notes) const;
  iceberg::Type moment_type(std::vector<std::string>& notes) const;
  iceberg::Type mixed_type(const Reading& best, std::string_view kind, std::vector<std::string>& notes) const;
  iceberg::Type text_because(const Example& example, std::string_view reason,
                             std::vector<std::string>& notes) const;
  const NumberReading& numbers(char point) const { return numbers_[point == ',' ? 1 : 0]; }
  const MomentReading& moments(DateOrder order) const {
    return moments_[order == DateOrder::kMonthFirst ? 1 : 0];
  }
  const MomentReading& best_moments() const { return moments_[moments_[1].fits > moments_[0].fits ? 1 : 0]; }

  std::string name_;
  std::vector<sql::DateFormat> date_formats_;
  int64_t values_ = 0;
  int64_t null_words_ = 0;
  int64_t blanks_ = 0;  // cells of spaces
  Example null_word_;
  Example unordered_date_;  // one whose meaning depends on the order
  Example ambiguous_date_;  // one that is valid in both orders, and differs
  Example short_year_;
  int64_t short_years_ = 0;  // dates whose century and order are both unknown
  Example address_;
  int64_t dotted_ = 0;       // cells with a dot
  int64_t addresses_ = 0;    // cells like 192.168.100.200
  uint32_t dot_counts_ = 0;  // bit n is set once a cell with n dots was seen
  Reading booleans_;
  Reading times_;
  std::array<NumberReading, 2> numbers_;  // with a point, with a comma
  std::array<MomentReading, 2> moments_;  // day first, month first
};

}  // namespace skipstone::ingest
