// The headers of Parquet pages.
#include "parquet/page_header.h"

#include "target.h"

namespace skipstone::fuzz {

using namespace std::string_literals;

// In Thrift's compact protocol: a dictionary page, a data page with statistics, and one of version 2.
std::vector<std::string> seeds() {
  return {
      "\x15\x04\x15\x20\x15\x20\x4c\x15\x08\x15\x00\x12\x00\x00"s,
      "\x15\x00\x15\x40\x15\x30\x15\x7f\x1c\x15\x10\x15\x10\x15\x06\x15\x06\x1c\x18\x01z\x18\x01y\x16\x00\x00\x00\x00"s,
      "\x15\x06\x15\x40\x15\x30\x5c\x15\x10\x15\x02\x15\x10\x15\x00\x15\x04\x15\x00\x11\x00\x00"s};
}

void run(std::string_view input) {
  const std::span bytes(reinterpret_cast<const uint8_t*>(input.data()), input.size());
  const std::optional<parquet::PageHeader> header = parquet::parse_page_header(bytes);
  if (!header) return;
  expect(header->header_bytes > 0 && header->header_bytes <= std::ssize(bytes), "a header lies in its bytes");
  for (const int32_t size : {header->stored_bytes, header->uncompressed_bytes, header->value_count,
                             header->repetition_bytes, header->definition_bytes}) {
    expect(size >= 0, "no size is negative");
  }
  expect(parquet::parse_page_header(bytes.first(header->header_bytes)).has_value(),
         "a header needs no later byte");
  expect(!parquet::parse_page_header(bytes.first(header->header_bytes - 1)),
         "a header cut short is not whole");
}

}  // namespace skipstone::fuzz
