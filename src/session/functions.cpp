#include "session/functions.h"

#include "sql/functions/explain_skipping.h"
#include "sql/functions/explore/functions.h"
#include "sql/functions/metadata_functions.h"
#include "sql/functions/statements/statements.h"
#include "sql/functions/statistics.h"
#include "sql/functions/table_clustering.h"
#include "sql/functions/workload/advice_function.h"
#include "sql/functions/workload/recording.h"
#include "sql/optimizer/optimizer.h"

namespace skipstone::sql {

void register_functions(duckdb::ExtensionLoader& loader) {
  register_optimizer(loader);
  register_explain_skipping(loader);
  register_metadata_functions(loader);
  register_table_clustering(loader);
  register_procedures(loader);
  register_statistics(loader);
  register_recording(loader);
  register_layout_advice(loader);
  register_sketch_aggregates(loader);
  register_summaries(loader);
  register_feature_vectors(loader);
  register_formula(loader);
  register_scalars(loader);
}

}  // namespace skipstone::sql
