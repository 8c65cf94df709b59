cmake_minimum_required(VERSION 3.28)
project(Skipstone VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include(cmake/dependencies.cmake)
include(cmake/layers.cmake)

# A layer may use only those declared before it.
skipstone_layer(base USES Arrow::arrow_shared ArrowCompute::arrow_compute_shared fmt::fmt Threads::Threads)
skipstone_layer(io)
skipstone_layer(iceberg USES nlohmann_json::nlohmann_json roaring::roaring ZLIB::ZLIB)
skipstone_layer(catalog USES SQLite3::SQLite3)
skipstone_layer(prune USES hwy::hwy)
skipstone_layer(table)
skipstone_layer(scan USES Parquet::parquet_shared zstd::libzstd_shared)
skipstone_layer(layout USES hwy::hwy_contrib)
skipstone_layer(write)
skipstone_layer(rewrite)
skipstone_layer(ingest USES ${LIBPQ} ${LIBMARIADB} ${LIBICONV})
skipstone_layer(sql USES ${LIBDUCKDB} PRECOMPILED duckdb)
skipstone_layer(api)
skipstone_layer(cli USES CLI11::CLI11 indicators::indicators ${LIBEDIT})
skipstone_check_layers()

add_executable(skipstone src/cli/main.cpp)
target_precompile_headers(skipstone REUSE_FROM precompiled_common)
# Whole, because nothing refers to the commands: they register themselves.
target_link_libraries(skipstone PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,skipstone_cli>)
add_dependencies(skipstone check_layers)

add_executable(query_driver bench/harness/query_driver.cpp)
target_precompile_headers(query_driver REUSE_FROM precompiled_common)
target_link_libraries(query_driver PRIVATE skipstone_api)

enable_testing()
add_subdirectory(tests)
include(bench/programs.cmake OPTIONAL)
include(tests/fuzz/targets.cmake OPTIONAL)
