// Functions for exploring a table's columns, and for feeding them to a model.
#pragma once

#include <duckdb/main/extension/extension_loader.hpp>

namespace skipstone::sql {

constexpr double kLeastSupport = 1e-4;  // of freq_items, whose memory grows as this falls

using ArgumentTypes = duckdb::vector<duckdb::LogicalType>;

void register_summaries(duckdb::ExtensionLoader& loader);          // table_summary, freq_items, crosstab
void register_sketch_aggregates(duckdb::ExtensionLoader& loader);  // what the first two are made of
void register_formula(duckdb::ExtensionLoader& loader);
void register_feature_vectors(duckdb::ExtensionLoader& loader);  // vector_slice, feature_names
void register_scalars(duckdb::ExtensionLoader& loader);          // rand, randn, greatest_strict, least_strict

}  // namespace skipstone::sql
