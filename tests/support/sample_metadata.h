// A metadata file that uses every part of the format, and some keys that the format does not have.
#pragma once

#include <string_view>

namespace skipstone::testing {

constexpr std::string_view kSampleMetadata = R"json({
  "format-version": 3, "table-uuid": "7d1f0c52-93b1-4b0e-8a55-0f6f6d1c2e3a", "location": "s3://lake/trips",
  "last-sequence-number": 2, "last-updated-ms": 1700000002000, "last-column-id": 14, "next-row-id": 30,
  "current-schema-id": 1,
  "schemas": [
    {"type": "struct", "schema-id": 0, "fields": [
      {"id": 1, "name": "id", "required": true, "type": "int"},
      {"id": 2, "name": "gone", "required": false, "type": "string"}]},
    {"type": "struct", "schema-id": 1, "identifier-field-ids": [1], "fields": [
      {"id": 1, "name": "id", "required": true, "type": "long", "doc": "never reused"},
      {"id": 3, "name": "at", "required": false, "type": "timestamptz",
       "initial-default": "1969-12-31T23:59:59.500000+00:00"},
      {"id": 4, "name": "fare", "required": false, "type": "decimal(9, 2)",
       "initial-default": "-7.50", "write-default": "1.00"},
      {"id": 5, "name": "route", "required": false, "type": {"type": "struct", "fields": [
        {"id": 6, "name": "km", "required": false, "type": "double", "write-default": 0.5},
        {"id": 7, "name": "stops", "required": false,
         "type": {"type": "list", "element-id": 8, "element-required": true, "element": "fixed[3]"}}]}},
      {"id": 9, "name": "tags", "required": false, "type": {"type": "map", "key-id": 10, "key": "string",
        "value-id": 11, "value-required": false, "value": "binary"}},
      {"id": 12, "name": "car", "required": false, "type": "uuid",
       "write-default": "00112233-4455-6677-8899-aabbccddeeff"},
      {"id": 13, "name": "day", "required": false, "type": "date", "write-default": "2024-02-29"},
      {"id": 14, "name": "shift", "required": false, "type": "time", "write-default": "08:15:00.000001"}]}],
  "default-spec-id": 1, "last-partition-id": 1003,
  "partition-specs": [
    {"spec-id": 0, "fields": [
      {"source-id": 2, "field-id": 1000, "name": "gone_trunc", "transform": "truncate[2]"},
      {"source-id": 1, "field-id": 1001, "name": "id_odd", "transform": "zigzag[4]"}]},
    {"spec-id": 1, "fields": [
      {"source-id": 3, "field-id": 1002, "name": "at_day", "transform": "day"},
      {"source-id": 1, "field-id": 1003, "name": "id_bucket", "transform": "bucket[16]"}]}],
  "default-sort-order-id": 1,
  "sort-orders": [{"order-id": 1, "fields": [
    {"source-id": 4, "transform": "identity", "direction": "desc", "null-order": "nulls-first"}]}],
  "properties": {"owner": "Zoë \"Z\"", "write.metadata.metrics.default": "full"},
  "current-snapshot-id": 9007199254740993,
  "snapshots": [
    {"snapshot-id": 5, "sequence-number": 1, "timestamp-ms": 1700000001000, "schema-id": 0,
     "manifest-list": "s3://lake/trips/metadata/snap-5.avro", "first-row-id": 0, "added-rows": 10,
     "summary": {"operation": "append", "flink.max-committed-checkpoint-id": "12"}},
    {"snapshot-id": 9007199254740993, "parent-snapshot-id": 5, "sequence-number": 2, "schema-id": 1,
     "timestamp-ms": 1700000002000, "manifest-list": "s3://lake/trips/metadata/snap-9.avro",
     "first-row-id": 10, "added-rows": 20, "signed-by": ["a", 1],
     "summary": {"operation": "overwrite", "{\"": "\\", "by": "Zoë\n"}}],
  "refs": {
    "main": {"snapshot-id": 9007199254740993, "type": "branch", "min-snapshots-to-keep": 3,
             "max-snapshot-age-ms": 86400000},
    "audit": {"snapshot-id": 5, "type": "tag", "max-ref-age-ms": 1000, "reason": "year end"}},
  "snapshot-log": [{"timestamp-ms": 1700000001000, "snapshot-id": 5}],
  "metadata-log": [{"timestamp-ms": 1700000000000, "metadata-file": "s3://lake/trips/metadata/0.json"}],
  "statistics": [{"snapshot-id": 5, "statistics-path": "s3://lake/trips/metadata/5.stats",
    "file-size-in-bytes": 400, "file-footer-size-in-bytes": 90,
    "blob-metadata": [{"type": "theta", "snapshot-id": 5, "sequence-number": 1, "fields": [1]}]}],
  "partition-statistics": [{"snapshot-id": 5, "statistics-path": "p.parquet", "file-size-in-bytes": 70}],
  "from-the-future": {"nested": [1.5, null, {"deep": true}]}
})json";

}  // namespace skipstone::testing
