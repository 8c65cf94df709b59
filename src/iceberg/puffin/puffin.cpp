#include "iceberg/puffin/puffin.h"

#include <cstring>

#include "iceberg/encoding/compression.h"
#include "iceberg/encoding/json.h"

namespace skipstone::iceberg {
namespace {

constexpr std::string_view kMagic = "PFA1";
constexpr size_t kTrailerSize = 12;  // the footer's size, the flags and the magic number

std::map<std::string, std::string> parse_properties(const Json& object) {
  const Json* properties = find_member(object, "properties");
  if (properties == nullptr) return {};
  return properties->get<std::map<std::string, std::string>>();
}

BlobMetadata parse_blob(const Json& json) {
  BlobMetadata blob{.type = member(json, "type").get<std::string>(),
                    .snapshot_id = optional_long(json, "snapshot-id").value_or(-1),
                    .sequence_number = optional_long(json, "sequence-number").value_or(-1),
                    .offset = to_long(member(json, "offset")),
                    .length = to_long(member(json, "length")),
                    .compression = string_or_empty(json, "compression-codec"),
                    .properties = parse_properties(json)};
  for (const Json& field : elements(json, "fields")) blob.fields.push_back(to_int(field));
  return blob;
}

Json json_of(const BlobMetadata& blob) {
  Json json;
  json["type"] = blob.type;
  json["fields"] = blob.fields;
  json["snapshot-id"] = blob.snapshot_id;
  json["sequence-number"] = blob.sequence_number;
  json["offset"] = blob.offset;
  json["length"] = blob.length;
  if (!blob.compression.empty()) json["compression-codec"] = blob.compression;
  if (!blob.properties.empty()) json["properties"] = blob.properties;
  return json;
}

std::string footer_text(std::string_view file) {
  const size_t frame = 2 * kMagic.size() + kTrailerSize;
  if (file.size() < frame || !file.starts_with(kMagic) || !file.ends_with(kMagic)) {
    fail(ErrorKind::kCorrupt, "it is not a Puffin file, or is cut short");
  }
  const size_t trailer = file.size() - kTrailerSize;
  uint32_t size = 0;
  uint32_t flags = 0;
  std::memcpy(&size, &file[trailer], sizeof(size));
  std::memcpy(&flags, &file[trailer + sizeof(size)], sizeof(flags));
  if (flags > 1) fail(ErrorKind::kUnsupported, "the Puffin flags {:#x} are not supported", flags);
  if (size > file.size() - frame || file.substr(trailer - size - kMagic.size(), kMagic.size()) != kMagic) {
    fail(ErrorKind::kCorrupt, "its footer is damaged");
  }
  std::string text;
  decompress(flags == 1 ? Codec::kLz4 : Codec::kNone, file.substr(trailer - size, size), text,
             kMaxPuffinFooterBytes);
  return text;
}

Codec codec_named(std::string_view name) {
  if (name.empty()) return Codec::kNone;
  if (name == "zstd") return Codec::kZstd;
  if (name == "lz4") return Codec::kLz4;
  fail(ErrorKind::kUnsupported, "the Puffin codec {:.60} is not supported", name);
}

}  // namespace

PuffinFooter parse_puffin_footer(std::string_view file, std::string_view location) {
  return parsing(location, [&] {
    const Json json = parse_json(footer_text(file));
    PuffinFooter footer{.properties = parse_properties(json)};
    for (const Json& blob : elements(json, "blobs")) footer.blobs.push_back(parse_blob(blob));
    return footer;
  });
}

std::string read_blob(std::string_view file, const BlobMetadata& blob, std::string_view location) {
  return parsing(location, [&] {
    const auto offset = static_cast<uint64_t>(blob.offset);
    if (offset > file.size() || static_cast<uint64_t>(blob.length) > file.size() - offset) {
      fail(ErrorKind::kCorrupt, "a blob lies outside the file");
    }
    std::string bytes;
    decompress(codec_named(blob.compression), file.substr(offset, blob.length), bytes, kMaxPuffinBlobBytes);
    return bytes;
  });
}

PuffinWriter::PuffinWriter() : file_(kMagic) {}

BlobMetadata PuffinWriter::add(BlobMetadata blob, std::string_view bytes) {
  blob.offset = static_cast<int64_t>(file_.size());
  const Codec codec = codec_named(blob.compression);
  file_ += codec == Codec::kNone ? std::string(bytes) : compress(codec, bytes);
  blob.length = std::ssize(file_) - blob.offset;
  return blobs_.emplace_back(std::move(blob));
}

std::string PuffinWriter::finish() && {
  Json json;
  Json& blobs = json["blobs"] = Json::array();
  for (const BlobMetadata& blob : blobs_) blobs.push_back(json_of(blob));
  json["properties"]["created-by"] = "Skipstone " SKIPSTONE_VERSION;
  const std::string text = dump_json(json);
  const uint64_t size_and_flags = text.size();
  file_.append(kMagic).append(text);
  file_.append(reinterpret_cast<const char*>(&size_and_flags), sizeof(size_and_flags)).append(kMagic);
  return std::move(file_);
}

}  // namespace skipstone::iceberg
