// The header of a Parquet page, without its statistics.
//
// Parsed here because parquet-cpp's page reader cannot jump between pages, and takes longer over a header
// than we take over a small page. Written here because its page writer cannot be given a checksum.
#pragma once

#include <parquet/types.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>

namespace skipstone::parquet {

// Most headers are shorter than this.
constexpr int64_t kUsualHeaderBytes = 256;

struct PageHeader {
  ::parquet::PageType::type type = ::parquet::PageType::UNDEFINED;
  ::parquet::Encoding::type encoding = ::parquet::Encoding::PLAIN;
  ::parquet::Encoding::type level_encoding = ::parquet::Encoding::RLE;
  int32_t header_bytes = 0;
  int32_t stored_bytes = 0;  // of the body, which follows the header
  int32_t uncompressed_bytes = 0;
  int32_t value_count = 0;           // NULLs included
  std::optional<uint32_t> checksum;  // of the body as it is stored
  // Version 2 keeps its levels uncompressed, before the values.
  int32_t repetition_bytes = 0;
  int32_t definition_bytes = 0;
  bool compressed = true;

  bool holds_data() const {
    return type == ::parquet::PageType::DATA_PAGE || type == ::parquet::PageType::DATA_PAGE_V2;
  }
};

// Nothing when the bytes end before the header does. No size in the result is negative.
std::optional<PageHeader> parse_page_header(std::span<const uint8_t> bytes);

// Of a dictionary page, or a data page of version 1, that has a checksum.
std::string encode_page_header(const PageHeader& page);

}  // namespace skipstone::parquet
