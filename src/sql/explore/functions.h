// Functions for exploring a table's columns, and for feeding them to a model.
#pragma once

namespace duckdb {
class ExtensionLoader;
}

namespace skipstone::sql {

void register_summaries(duckdb::ExtensionLoader& loader);          // table_summary, freq_items, crosstab
void register_sketch_aggregates(duckdb::ExtensionLoader& loader);  // what the first two are made of
void register_formula(duckdb::ExtensionLoader& loader);
void register_feature_vectors(duckdb::ExtensionLoader& loader);  // vector_slice, feature_names
void register_scalars(duckdb::ExtensionLoader& loader);          // rand, randn, greatest_strict, least_strict

}  // namespace skipstone::sql
