// layout_advice('target', workload => 'file'): the advice on a table, a metadata file or a Parquet folder.
#pragma once

#include "sql/functions/procedure.h"

namespace skipstone::ingest {

sql::Procedure layout_advice_procedure();

}  // namespace skipstone::ingest
