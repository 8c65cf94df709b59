// Damage anywhere in a file that we wrote is noticed, and so is damage to any page that has a checksum.
#include "parquet/checksums.h"

#include <arrow/util/crc32.h>
#include <hwy/targets.h>
#include <parquet/arrow/writer.h>

#include "parquet/read/verify.h"
#include "parquet/written.h"
#include "support/errors.h"
#include "support/manifests.h"
#include "support/random_rows.h"

namespace skipstone::parquet {
namespace {

using testing::fails_with;

TEST(Checksum, IsCrc32AtEveryLengthWithEverySetOfInstructions) {
  std::mt19937 random(1);
  std::vector<uint8_t> bytes(1100);
  std::ranges::generate(bytes, std::ref(random));
  // Each round takes away the best set that is left.
  for (int64_t targets = hwy::SupportedTargets(); targets != 0; targets &= targets - 1) {
    hwy::SetSupportedTargetsForTest(targets);
    EXPECT_EQ(checksum_of("123456789"), 0xCBF43926);
    for (size_t size = 0; size + 7 < bytes.size(); ++size) {
      const auto some = std::span(bytes).subspan(size % 7, size);
      ASSERT_EQ(checksum_of(some), arrow::internal::crc32(0, some.data(), size))
          << size << " bytes, targets " << targets;
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

class Damage : public ::testing::Test {
 protected:
  void verify(const std::string& bytes) {
    storage->cache()->clear();
    storage->write("file", bytes);
    const FileReader file(storage, "file", 0);
    for (int group = 0; group < file.metadata()->num_row_groups(); ++group) verify_row_group(file, group);
  }

  std::shared_ptr<testing::MemoryStorage> storage = std::make_shared<testing::MemoryStorage>();
};

TEST_F(Damage, ABitFlippedInAnyByteOfOurFilesIsRefused) {
  constexpr size_t kLeadingMagic = 4;  // which we never read
  const testing::TempDir dir;
  std::mt19937 random(1);
  for (const char* codec : {"zstd", "uncompressed"}) {
    testing::RandomRows rows(static_cast<int>(random() % 100));
    rows.schema.fields.resize(3);
    Properties properties = with_bloom_filters(rows.schema);
    properties.insert({{"write.parquet.page-row-limit", "20"}, {"write.parquet.compression-codec", codec}});
    write_file(dir / codec, Format(rows.schema, properties, false), {rows.batch(40), rows.batch(3)});
    const std::string whole = io::make_storage()->read(dir / codec)->ToString();
    verify(whole);
    for (size_t at = kLeadingMagic; at < whole.size(); ++at) {
      std::string bytes = whole;
      bytes[at] = static_cast<char>(bytes[at] ^ (1 << (random() % 8)));
      ASSERT_THROW(verify(bytes), Error) << "byte " << at << " of " << whole.size() << ", " << codec;
    }
  }
}

TEST_F(Damage, OtherWritersPageChecksumsAreChecked) {
  arrow::StringBuilder builder;
  for (int i = 0; i < 50; ++i) check(builder.Append(fmt::format("value {}", i)));
  const auto table = arrow::Table::Make(arrow::schema({{"s", arrow::utf8()}}), {check(builder.Finish())});
  for (const bool has_dictionary : {false, true}) {
    for (const bool has_index : {false, true}) {
      for (const auto version :
           {::parquet::ParquetDataPageVersion::V1, ::parquet::ParquetDataPageVersion::V2}) {
        ::parquet::WriterProperties::Builder properties;
        properties.enable_page_checksum()->data_page_version(version);
        has_dictionary ? properties.enable_dictionary() : properties.disable_dictionary();
        has_index ? properties.enable_write_page_index() : properties.disable_write_page_index();
        const auto sink = check(arrow::io::BufferOutputStream::Create());
        check(::parquet::arrow::WriteTable(*table, arrow::default_memory_pool(), sink, 100,
                                           properties.build()));
        std::string bytes = check(sink->Finish())->ToString();
        verify(bytes);
        bytes[bytes.find("value 25")] = 'w';
        EXPECT_THAT([&] { verify(bytes); }, fails_with(ErrorKind::kCorrupt, "the checksum is wrong"));
      }
    }
  }
}

}  // namespace
}  // namespace skipstone::parquet
