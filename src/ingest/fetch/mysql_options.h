// MySQL's option files, such as ~/.my.cnf.
//
// The client library can read them itself, but it passes over ssl-mode, and lets a file undo what its caller
// has asked for. So it would take a file's password while ignoring the TLS that the same file demands for it.
#pragma once

#include <map>
#include <string>

namespace skipstone::ingest {

// By name, in lower case and with dashes. An option that is given without a value has an empty one.
using MySqlOptions = std::map<std::string, std::string>;

// The options for all clients, from the machine's files and then the user's. A later one wins.
MySqlOptions read_mysql_option_files();

}  // namespace skipstone::ingest
