// Marks a function that is compiled for several instruction sets, the best being chosen at run time.
// It must use no template: clang does not emit those that only such functions need.
#pragma once

#if defined(__x86_64__) && defined(__ELF__)
#define SKIPSTONE_VECTORISED __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define SKIPSTONE_VECTORISED
#endif
