// The way from the public API to the layers below it, for the command line.
#pragma once

#include "skipstone/warehouse.h"
#include "session/session.h"

namespace skipstone {

sql::Session& session_of(Warehouse& warehouse);

}  // namespace skipstone
