// Table properties as typed values. One of the wrong form fails, naming the property.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "iceberg/metadata/table_metadata.h"

namespace skipstone::iceberg {

std::string text_property(const iceberg::Properties& properties, std::string_view key,
                          std::string_view fallback = {});
int64_t integer_property(const iceberg::Properties& properties, std::string_view key, int64_t fallback);
bool boolean_property(const iceberg::Properties& properties, std::string_view key, bool fallback);

// Fails if Iceberg defines the property and the value is not one that it allows. Others may hold anything.
void validate_property(const std::string& key, const std::string& value);

}  // namespace skipstone::iceberg
