// One primitive value in the forms that Iceberg stores and shows.
#pragma once

#include <string>
#include <string_view>

#include "iceberg/types/schema.h"

namespace skipstone::iceberg {

// The binary form of bounds. The value is not NULL.
std::string encode_value(const Value& value, const Type& type);
// Also reads the narrower form of a type since promoted. NULL when the bytes are no value of the type.
Value decode_value(std::string_view bytes, const Type& type);

// For people, and a valid SQL string to cast to the type: "2024-03-01 12:00:00", "-7.50", "NULL".
std::string format_value(const Value& value, const Type& type);

// The text of Iceberg's JSON form: "2024-03-01T12:00:00.000000+00:00", "-7.50", bytes in hexadecimal.
std::string to_iso_text(const Value& value, const Type& type);
// Reads that form. NULL when the text is no value of the type.
Value parse_iso_text(std::string_view text, const Type& type);

// The fewest bytes that hold every decimal of a precision.
int decimal_byte_width(int precision);

}  // namespace skipstone::iceberg
