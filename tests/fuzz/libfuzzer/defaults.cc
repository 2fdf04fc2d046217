// The settings that a fuzzer starts with. Flags and ASAN_OPTIONS override them.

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

#ifdef FUZZ_PARSERS
  // An accept of 65,535 partitions takes a thousand times as long as other inputs, and its large
  // blocks look like a leak, which starts a search of the heap. ASan still searches it at the end.
  static std::vector<std::string> flags = {"-entropic_scale_per_exec_time=1", "-detect_leaks=0"};
#else
  // The entropic schedule searches a list for each of an input's thousands of features. And at the
  // usual pace, inputs would take many minutes to grow past a few frames.
  static std::vector<std::string> flags = {"-entropic=0", "-len_control=5"};
#endif
  static std::vector<char*> words(*argv, *argv + *argc + 1);
  for (std::string& flag : flags) words.insert(words.begin() + 1, flag.data());
  *argc += flags.size();
  *argv = words.data();
  return 0;
}
