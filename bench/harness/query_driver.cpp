// Times statements in one long-lived process, through the public API, for session.py.
//
// Each line of standard input is a statement, as a JSON string. The reply is a line of JSON: {"error": ...},
// or {"seconds": ..., "bytes": N} followed by N bytes of Arrow IPC stream that hold the rows.
#include <arrow/io/memory.h>
#include <arrow/ipc/writer.h>
#include <arrow/table.h>

#include <chrono>
#include <iostream>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "skipstone/warehouse.h"

namespace skipstone {
namespace {

void answer(Warehouse& warehouse, const std::string& statement) {
  const auto start = std::chrono::steady_clock::now();
  const auto rows = warehouse.run(statement).to_table();
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;

  const auto sink = check(arrow::io::BufferOutputStream::Create());
  const auto writer = check(arrow::ipc::MakeStreamWriter(sink, rows->schema()));
  check(writer->WriteTable(*rows));
  check(writer->Close());
  const auto stream = check(sink->Finish());
  std::cout << nlohmann::json{{"seconds", time.count()}, {"bytes", stream->size()}} << '\n'
            << std::string_view(*stream) << std::flush;
}

}  // namespace
}  // namespace skipstone

int main(int argc, char** argv) {
  if (argc < 2) {
    std::cerr << "usage: query_driver WAREHOUSE [CATALOG_PROPERTY=VALUE]...\n";
    return 2;
  }
  skipstone::Options options{.warehouse = argv[1]};
  for (const std::string property : std::span(argv, argc).subspan(2))
    options.catalog_properties[property.substr(0, property.find('='))] =
        property.substr(property.find('=') + 1);
  skipstone::Warehouse warehouse(options);
  for (std::string line; std::getline(std::cin, line);) {
    try {
      skipstone::answer(warehouse, nlohmann::json::parse(line).get<std::string>());
    } catch (const skipstone::Error& error) {
      std::cout << nlohmann::json{{"error", error.what()}} << '\n' << std::flush;
    }
  }
}
