#include "scan/rows/scan_request.h"

#include <set>

namespace skipstone::scan {

std::vector<iceberg::Field> fields_read(const ScanRequest& request, const Source& source,
                                        const Filter* filter) {
  std::set<int> tested;
  for (const RowTest& test : request.tests) tested.insert(test.field_ids.begin(), test.field_ids.end());
  for (size_t i = 0; filter != nullptr && i < filter->conjuncts().size(); ++i) {
    const Conjunct& conjunct = filter->conjuncts()[i];
    if (conjunct.use == Conjunct::Use::kSkipOnly) continue;
    for (const int id : conjunct.predicate.field_ids()) tested.insert(id);
  }
  std::vector<iceberg::Field> fields = request.columns;
  for (const int id : tested) {
    if (const iceberg::Field* field = source.schema->find(id)) fields.push_back(*field);
  }
  return fields;
}

}  // namespace skipstone::scan
