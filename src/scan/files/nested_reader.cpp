#include "scan/files/nested_reader.h"

#include <parquet/metadata.h>

#include "base/error.h"
#include "iceberg/types/arrow_schema.h"
#include "parquet/read/arrow_cells.h"

namespace skipstone::scan {
namespace {

using iceberg::TypeId;

const StoredColumn& first_leaf(const StoredColumn& column) {
  const StoredColumn* part = &column;
  for (; !part->is_leaf(); part = part->children.data()) {
    if (part->children.empty()) fail(ErrorKind::kCorrupt, "a struct has no fields");
  }
  return *part;
}

bool is_repeated(const StoredColumn& column) {
  return column.field->type()->id() == arrow::Type::LIST || column.field->type()->id() == arrow::Type::MAP;
}

bool has_shape(const StoredColumn& column, const iceberg::Type& type) {
  const arrow::Type::type stored = column.field->type()->id();
  if (type.id == TypeId::kStruct) return stored == arrow::Type::STRUCT;
  if (type.id == TypeId::kList) return stored == arrow::Type::LIST;
  return type.id == TypeId::kMap ? stored == arrow::Type::MAP : column.is_leaf();
}

}  // namespace

LeafReader::LeafReader(const parquet::FileReader& file, int row_group, const StoredColumn& column,
                       const iceberg::Type* type, std::span<const parquet::RowSpan> wanted)
    : leaf_(first_leaf(column)),
      wants_values_(type != nullptr),
      type_(type != nullptr ? *type
                            : parquet::plain_type(*file.metadata()->schema()->Column(leaf_.column_index))),
      conversion_(*file.metadata(), leaf_.column_index, type_),
      pages_start_rows_(leaf_.level_info.rep_level == 0 ||
                        file.page_locations(row_group, leaf_.column_index) != nullptr) {
  cursor_.open({&file, row_group, leaf_.column_index, &conversion_, wanted});
}

void LeafReader::take(size_t begin, size_t end) {
  const auto append = [&](std::vector<uint8_t>& to, const std::vector<uint8_t>& from) {
    to.insert(to.end(), from.data() + begin, from.data() + end);
  };
  append(levels_.repetition, page_levels_.repetition);
  append(levels_.definition, page_levels_.definition);
  if (!wants_values_) return;
  const parquet::RowSelection entries{.first = static_cast<int64_t>(begin), .count = end - begin};
  const size_t width = parquet::width_of(conversion_.cell());
  cells_.resize(levels_.definition.size() * width);
  uint8_t* out = cells_.data() + cells_.size() - (entries.count * width);
  if (!cursor_.page().is_coded()) return cursor_.page().read(entries, 0, out);
  const parquet::Dictionary& dictionary = *cursor_.dictionary();
  auto* codes = codes_.reserve<uint32_t>(entries.count);
  cursor_.page().read(entries, dictionary.size, codes_.as());
  parquet::gather(dictionary.cells.as(), width, codes, entries.count, out);
}

// Passes all levels of the rows before `row`. A row's levels may run on into the next page.
void LeafReader::advance_to(int64_t row, bool keep) {
  while (true) {
    const std::vector<uint8_t>& repetition = page_levels_.repetition;
    const size_t begin = next_level_;
    for (; next_level_ < repetition.size(); ++next_level_) {
      if (repetition[next_level_] != 0) continue;
      if (next_row_ == row) break;
      ++next_row_;
    }
    if (keep && next_level_ > begin) take(begin, next_level_);
    if (next_level_ < repetition.size() || (next_row_ == row && pages_start_rows_)) return;
    if (!cursor_.load_next(page_levels_)) break;
    next_level_ = 0;
  }
  if (next_row_ != row) fail(ErrorKind::kCorrupt, "a column holds fewer rows than its row group");
}

void LeafReader::read(const parquet::RowSelection& rows) {
  cursor_.begin_batch();
  levels_.repetition.clear();
  levels_.definition.clear();
  for (size_t i = 0; i < rows.count;) {
    const int64_t begin = rows.at(i);
    int64_t end = begin;
    for (; i < rows.count && rows.at(i) == end; ++i) ++end;
    if (const auto first_row = cursor_.jump_toward(begin)) {
      next_row_ = *first_row;
      next_level_ = page_levels_.repetition.size();
    }
    advance_to(begin, false);
    advance_to(end, true);
  }
  if (levels_.definition.size() > INT32_MAX) fail(ErrorKind::kUnsupported, "its lists are too long to read");
  parquet::check_levels(levels_, conversion_.column());
}

// A column has a slot at each level that repeats nothing within it, unless a list around it is empty or NULL.
std::vector<uint8_t> LeafReader::validity_of(const StoredColumn& column) const {
  const int own_repetition = is_repeated(column) ? 1 : 0;
  const auto& info = column.level_info;
  std::vector<uint8_t> valid;
  valid.reserve(levels_.definition.size());
  for (size_t i = 0; i < levels_.definition.size(); ++i) {
    const int definition = levels_.definition[i];
    if (levels_.repetition[i] > info.rep_level - own_repetition ||
        definition < info.repeated_ancestor_def_level) {
      continue;
    }
    valid.push_back(definition >= info.def_level - own_repetition ? 1 : 0);
  }
  return valid;
}

std::vector<int32_t> LeafReader::offsets_of(const StoredColumn& list_or_map) const {
  const auto& info = list_or_map.level_info;
  std::vector<int32_t> offsets{0};
  for (size_t i = 0; i < levels_.definition.size(); ++i) {
    const int definition = levels_.definition[i];
    if (levels_.repetition[i] > info.rep_level || definition < info.repeated_ancestor_def_level) continue;
    if (levels_.repetition[i] < info.rep_level) offsets.push_back(offsets.back());
    offsets.back() += definition >= info.def_level ? 1 : 0;
  }
  return offsets;
}

std::shared_ptr<arrow::Array> LeafReader::values() {
  std::vector<uint32_t> slots;
  for (size_t i = 0; i < levels_.definition.size(); ++i) {
    if (levels_.definition[i] >= leaf_.level_info.repeated_ancestor_def_level) slots.push_back(i);
  }
  parquet::gather(cells_.data(), parquet::width_of(conversion_.cell()), slots.data(), slots.size(),
                  cells_.data());
  const std::vector<uint8_t> valid = validity_of(leaf_);
  if (valid.size() != slots.size()) fail(ErrorKind::kCorrupt, "a column's levels are out of range");
  return parquet::to_array(type_, cells_.data(), valid.data(), slots.size());
}

struct NestedReader::Node {
  const iceberg::Field* field = nullptr;
  const StoredColumn* column = nullptr;  // null: every slot holds `absent`
  Value absent;
  LeafReader* leaf = nullptr;  // one within the column, whose levels give its shape
  std::vector<Node> children;
};

NestedReader::NestedReader(const OpenFile& file, const iceberg::Field& field, int row_group,
                           std::span<const parquet::RowSpan> wanted)
    : file_(file), row_group_(row_group), wanted_(wanted) {
  root_ = std::make_unique<Node>(plan(field, file.stored(field.id), {}));
}

NestedReader::~NestedReader() = default;

LeafReader* NestedReader::add_leaf(const StoredColumn& column, const iceberg::Type* type) {
  return leaves_
      .emplace_back(std::make_unique<LeafReader>(file_.parquet(), row_group_, column, type, wanted_))
      .get();
}

NestedReader::Node NestedReader::plan(const iceberg::Field& field, const StoredColumn* column, Value absent) {
  if (column == nullptr) return {.field = &field, .absent = std::move(absent)};
  if (column->field->type()->id() == arrow::Type::NA) return {.field = &field};
  if (!has_shape(*column, field.type)) {
    fail(ErrorKind::kCorrupt, "column {} is stored as {}, which cannot be read as {}", field.name,
         column->field->type()->ToString(), field.type.to_string());
  }
  Node node{.field = &field, .column = column};
  if (!field.type.is_nested()) node.leaf = add_leaf(*column, &field.type);
  for (const iceberg::Field& child : field.type.children) {
    const StoredColumn* stored = file_.stored(child.id);
    if (field.type.id == TypeId::kList) stored = column->children.data();
    if (field.type.id == TypeId::kMap) stored = &column->children[0].children[node.children.size()];
    node.children.push_back(plan(child, stored, file_.absent_value(child)));
    if (node.leaf == nullptr) node.leaf = node.children.back().leaf;
  }
  if (node.leaf == nullptr) node.leaf = add_leaf(*column, nullptr);
  return node;
}

std::shared_ptr<arrow::Array> NestedReader::assemble(const Node& node, int64_t length) const {
  const iceberg::Type& type = node.field->type;
  if (node.column == nullptr) return iceberg::repeat_value(node.absent, type, length);
  const auto require_length = [&](size_t found) {
    if (std::cmp_not_equal(found, length)) {
      fail(ErrorKind::kCorrupt, "the parts of column {} differ in length", root_->field->name);
    }
  };
  if (!type.is_nested()) {
    auto values = node.leaf->values();
    require_length(values->length());
    return values;
  }
  const std::vector<uint8_t> valid = node.leaf->validity_of(*node.column);
  require_length(valid.size());
  auto data = arrow::ArrayData::Make(iceberg::to_arrow(type), length,
                                     {parquet::to_bitmap(valid.data(), valid.size())});
  int64_t child_length = length;
  if (type.id != TypeId::kStruct) {
    std::vector<int32_t> offsets = node.leaf->offsets_of(*node.column);
    child_length = offsets.back();
    data->buffers.push_back(arrow::Buffer::FromVector(std::move(offsets)));
  }
  for (const Node& child : node.children) data->child_data.push_back(assemble(child, child_length)->data());
  if (type.id == TypeId::kMap) {
    if (data->child_data[0]->GetNullCount() > 0) {
      fail(ErrorKind::kUnsupported, "column {} holds a map with a NULL key", root_->field->name);
    }
    data->child_data = {
        arrow::ArrayData::Make(data->type->field(0)->type(), child_length, {nullptr}, data->child_data, 0)};
  }
  return arrow::MakeArray(data);
}

std::shared_ptr<arrow::Array> NestedReader::read(const parquet::RowSelection& rows) {
  for (const auto& leaf : leaves_) leaf->read(rows);
  return assemble(*root_, static_cast<int64_t>(rows.count));
}

}  // namespace skipstone::scan
