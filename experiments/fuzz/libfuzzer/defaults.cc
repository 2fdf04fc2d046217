// The settings that every fuzzer starts with. Flags and ASAN_OPTIONS override them.

#include <sys/prctl.h>

#include <string>
#include <vector>

/// Enough to keep all that several inputs free, and little enough to be reused while it is cached.
extern "C" [[gnu::visibility("default")]] const char* __asan_default_options() {
  return "quarantine_size_mb=16";
}

extern "C" [[gnu::visibility("default")]] int LLVMFuzzerInitialize(int* argc, char*** argv) {
  // An input touches a few bytes of the switch's registers, and would clear 2 MiB for each.
  prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);

  // That schedule searches a list for each of an input's thousands of features.
  static std::string no_entropy = "-entropic=0";
  static std::vector<char*> words(*argv, *argv + *argc + 1);
  words.insert(words.begin() + 1, no_entropy.data());
  ++*argc;
  *argv = words.data();
  return 0;
}
