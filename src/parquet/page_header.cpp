#include "parquet/page_header.h"

#include "base/error.h"

namespace skipstone::parquet {
namespace {

// Types of Thrift's compact protocol.
enum Wire : uint8_t {
  kTrue = 1,
  kFalse,
  kByte,
  kI16,
  kI32,
  kI64,
  kDouble,
  kBinary,
  kList,
  kSet,
  kMap,
  kStruct
};

constexpr int kMaxDepth = 16;

[[noreturn]] void damaged() { fail(ErrorKind::kCorrupt, "a page header is damaged"); }

// Past the end it reads zeros, which close every struct.
class CompactReader {
 public:
  explicit CompactReader(std::span<const uint8_t> bytes) : bytes_(bytes) {}

  size_t position() const { return position_; }
  bool ran_out() const { return position_ > bytes_.size(); }

  // Calls `visit(id, wire)` for each field, and skips those for which it returns false.
  template <typename Visit>
  void read_struct(Visit visit, int depth = 0) {
    int64_t id = 0;
    for (uint8_t header = byte(); header != 0; header = byte()) {
      id = (header >> 4) != 0 ? id + (header >> 4) : static_cast<int16_t>(varint() >> 1);
      const auto wire = static_cast<Wire>(header & 15);
      if (!visit(id, wire)) skip(wire, depth);
    }
  }

  bool read_size(Wire wire, int32_t& size) {
    const uint64_t zigzag = varint();
    if (wire != kI32 || (zigzag & 1) != 0 || zigzag > UINT32_MAX) damaged();
    size = static_cast<int32_t>(zigzag >> 1);
    return true;
  }

  bool read_checksum(Wire wire, std::optional<uint32_t>& checksum) {
    const uint64_t zigzag = varint();
    if (wire != kI32) damaged();
    checksum = static_cast<uint32_t>((zigzag >> 1) ^ -(zigzag & 1));
    return true;
  }

  template <typename Enum>
  bool read_enum(Wire wire, Enum& value, Enum undefined) {
    int32_t number = 0;
    read_size(wire, number);
    value = static_cast<Enum>(std::min<int32_t>(number, undefined));
    return true;
  }

 private:
  uint8_t byte() { return position_++ < bytes_.size() ? bytes_[position_ - 1] : 0; }

  uint64_t varint() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const uint8_t next = byte();
      value |= uint64_t{next & 0x7fU} << shift;
      if (next < 0x80) return value;
    }
    damaged();
  }

  void skip(Wire wire, int depth) {
    if (depth > kMaxDepth) damaged();
    if (wire == kByte || wire == kDouble) {
      position_ += wire == kByte ? 1 : 8;
    } else if (wire >= kI16 && wire <= kI64) {
      varint();
    } else if (wire == kBinary) {
      const auto size = static_cast<uint32_t>(varint());
      position_ += size;
    } else if (wire == kList || wire == kSet) {
      const uint8_t header = byte();
      const auto element = static_cast<Wire>(std::max<int>(header & 15, kByte));
      const uint64_t count = (header >> 4) == 15 ? varint() : header >> 4;
      for (uint64_t i = 0; i < count && !ran_out(); ++i) skip(element, depth + 1);
    } else if (wire == kStruct) {
      read_struct([](int64_t, Wire) { return false; }, depth + 1);
    } else if (wire != kTrue && wire != kFalse) {
      damaged();
    }
  }

  std::span<const uint8_t> bytes_;
  size_t position_ = 0;
};

// Field ids are those of parquet.thrift.
constexpr int kDataPageField = 5;
constexpr int kDictionaryPageField = 7;
constexpr int kDataPageV2Field = 8;

void read_details(CompactReader& reader, int64_t kind, PageHeader& page) {
  constexpr auto kUndefined = ::parquet::Encoding::UNDEFINED;
  reader.read_struct([&](int64_t id, Wire wire) {
    if (id == 1) return reader.read_size(wire, page.value_count);
    if (id == (kind == kDataPageV2Field ? 4 : 2)) return reader.read_enum(wire, page.encoding, kUndefined);
    if (kind == kDataPageField && id == 3) return reader.read_enum(wire, page.level_encoding, kUndefined);
    if (kind != kDataPageV2Field) return false;
    if (id == 5) return reader.read_size(wire, page.definition_bytes);
    if (id == 6) return reader.read_size(wire, page.repetition_bytes);
    if (id == 7) page.compressed = wire != kFalse;
    return false;
  });
}

// `step` is how far its id is above that of the field before it.
void append_field(int step, Wire wire, std::string& out) { out += static_cast<char>(step << 4 | wire); }

void append_next_numbers(std::initializer_list<int32_t> numbers, std::string& out) {
  for (const int32_t number : numbers) {
    append_field(1, kI32, out);
    uint32_t zigzag = (static_cast<uint32_t>(number) << 1) ^ static_cast<uint32_t>(number >> 31);
    for (; zigzag >= 0x80; zigzag >>= 7) out += static_cast<char>(zigzag | 0x80);
    out += static_cast<char>(zigzag);
  }
}

}  // namespace

std::optional<PageHeader> parse_page_header(std::span<const uint8_t> bytes) {
  CompactReader reader(bytes);
  PageHeader page;
  reader.read_struct([&](int64_t id, Wire wire) {
    if (id == 1) return reader.read_enum(wire, page.type, ::parquet::PageType::UNDEFINED);
    if (id == 2) return reader.read_size(wire, page.uncompressed_bytes);
    if (id == 3) return reader.read_size(wire, page.stored_bytes);
    if (id == 4) return reader.read_checksum(wire, page.checksum);
    if (wire != kStruct || (id != kDataPageField && id != kDictionaryPageField && id != kDataPageV2Field)) {
      return false;
    }
    read_details(reader, id, page);
    return true;
  });
  if (reader.ran_out()) return std::nullopt;
  const int64_t level_bytes = int64_t{page.definition_bytes} + page.repetition_bytes;
  if (page.type == ::parquet::PageType::UNDEFINED || level_bytes > page.stored_bytes ||
      level_bytes > page.uncompressed_bytes) {
    damaged();
  }
  page.header_bytes = static_cast<int32_t>(reader.position());
  return page;
}

std::string encode_page_header(const PageHeader& page) {
  constexpr int kChecksumField = 4;
  std::string out;
  append_next_numbers(
      {page.type, page.uncompressed_bytes, page.stored_bytes, static_cast<int32_t>(page.checksum.value())},
      out);
  append_field((page.holds_data() ? kDataPageField : kDictionaryPageField) - kChecksumField, kStruct, out);
  append_next_numbers({page.value_count, page.encoding}, out);
  if (page.holds_data()) append_next_numbers({page.level_encoding, page.level_encoding}, out);
  return out.append(2, '\0');  // closes both structs
}

}  // namespace skipstone::parquet
