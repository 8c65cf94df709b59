// The `skipstone` program: its global options, its help, and how a failure becomes an exit status.
#pragma once

namespace skipstone::cli {

int run_program(int argc, char** argv);

}  // namespace skipstone::cli
