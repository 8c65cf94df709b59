// libFuzzer's entry points.
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <span>

#include "skipstone/error.h"
#include "target.h"

// Adds the seeds to the corpus, which is the folder among the arguments.
extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  for (const std::filesystem::path argument : std::span(*argv + 1, *argc - 1)) {
    if (!std::filesystem::is_directory(argument)) continue;
    int number = 0;
    for (const std::string& seed : skipstone::fuzz::seeds()) {
      skipstone::fuzz::run(seed);  // one that is refused would exercise little
      std::ofstream(argument / ("seed-" + std::to_string(number++)), std::ios::binary) << seed;
    }
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    skipstone::fuzz::run({reinterpret_cast<const char*>(data), size});
  } catch (const skipstone::Error& refusal) {
    skipstone::fuzz::expect(*refusal.what() != '\0', "a refusal names its cause");
  }
  return 0;
}
