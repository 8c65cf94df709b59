// The way from the public API to the layers below it, for the command line.
#pragma once

#include "session/session.h"
#include "skipstone/warehouse.h"

namespace skipstone {

sql::Session& session_of(Warehouse& warehouse);

}  // namespace skipstone
