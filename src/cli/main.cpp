#include "cli/program.h"

int main(int argc, char** argv) { return skipstone::cli::run_program(argc, argv); }
