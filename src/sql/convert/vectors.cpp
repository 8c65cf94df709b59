#include "sql/convert/vectors.h"

#include <duckdb/common/vector/constant_vector.hpp>
#include <duckdb/common/vector/flat_vector.hpp>

#include "sql/convert/encodings.h"

namespace skipstone::sql {
namespace {

using duckdb::FlatVector;

static_assert(sizeof(parquet::View) == sizeof(duckdb::string_t) &&
              parquet::View::kInlineBytes == duckdb::string_t::INLINE_LENGTH);

// DuckDB works through a whole dictionary at times, which pays only if its values repeat.
constexpr size_t kAlwaysKeptDictionary = 512;
constexpr size_t kMaxValuesPerRow = 2;

struct DictionaryOwner final : duckdb::AuxiliaryDataHolder {
  explicit DictionaryOwner(std::shared_ptr<const parquet::Dictionary> owned) : dictionary(std::move(owned)) {}
  std::shared_ptr<const parquet::Dictionary> dictionary;
};

bool is_constant(const parquet::Cells& cells) {
  return cells.dictionary &&
         (cells.dictionary->size == 0 || (cells.dictionary->size == 1 && !cells.has_nulls));
}

void show_values(uint8_t* values, size_t count, duckdb::Vector& out) {
  if (out.GetType().id() == duckdb::LogicalTypeId::UUID) {
    const auto* views = reinterpret_cast<const parquet::View*>(values);
    auto* uuids = FlatVector::GetDataMutable<duckdb::hugeint_t>(out);
    for (size_t i = 0; i < count; ++i)
      uuids[i] = views[i].size() == 0 ? 0 : uuid_from_bytes(views[i].text().data());
  } else if (out.GetType().InternalType() == duckdb::PhysicalType::INT16) {
    std::copy_n(reinterpret_cast<const int32_t*>(values), count, FlatVector::GetDataMutable<int16_t>(out));
  } else {
    FlatVector::SetData(out, values, duckdb::count_t(count));
  }
}

duckdb::buffer_ptr<duckdb::DictionaryEntry> to_vector(
    const std::shared_ptr<const parquet::Dictionary>& dictionary, const duckdb::LogicalType& type,
    bool with_null) {
  static std::atomic<uint64_t> last_id = 0;
  const size_t size = dictionary->size + (with_null ? 1 : 0);
  auto child =
      duckdb::make_buffer<duckdb::DictionaryEntry>(duckdb::Vector(type, dictionary->cells.as(), size));
  child->id = fmt::format("s{}", ++last_id);
  if (with_null) {
    FlatVector::ValidityMutable(child->data).Initialize(dictionary->size + 1);
    FlatVector::SetNull(child->data, dictionary->size, true);
  }
  child->data.AddAuxiliaryData(duckdb::make_uniq<DictionaryOwner>(dictionary));
  return child;
}

}  // namespace

void CellVectors::prepare(parquet::Cells& cells, size_t count) {
  if (!cells.dictionary || is_constant(cells)) return;
  const bool repeats = cells.dictionary == dictionary_ ||
                       cells.dictionary->size <= std::max(kAlwaysKeptDictionary, kMaxValuesPerRow * count);
  if (!keeps_codes_ || !repeats) cells.expand(count);
}

void CellVectors::show(const parquet::Cells& cells, size_t offset, size_t count, duckdb::Vector& out) {
  if (is_constant(cells)) {
    show_values(cells.dictionary->cells.as(), 1, out);
    out.SetVectorType(duckdb::VectorType::CONSTANT_VECTOR);
    duckdb::ConstantVector::SetNull(out, cells.dictionary->size == 0);
    FlatVector::SetSize(out, count);
  } else if (cells.dictionary) {
    if (cells.dictionary != dictionary_ || (cells.has_nulls && !shows_null_)) {
      dictionary_ = cells.dictionary;
      shows_null_ = cells.has_nulls;
      dictionary_vector_ = to_vector(dictionary_, out.GetType(), shows_null_);
    }
    out.Dictionary(dictionary_vector_,
                   duckdb::SelectionVector(cells.codes.as<duckdb::sel_t>() + offset, count), count);
  } else {
    show_values(cells.values.as() + (offset * parquet::width_of(cells.type)), count, out);
    FlatVector::SetSize(out, count);
    if (!cells.has_nulls) return;
    duckdb::ValidityMask& validity = FlatVector::ValidityMutable(out);
    validity.Initialize(STANDARD_VECTOR_SIZE);
    parquet::pack_bits(cells.valid.as() + offset, count, reinterpret_cast<uint8_t*>(validity.GetData()));
  }
}

}  // namespace skipstone::sql
