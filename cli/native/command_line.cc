#include "cli/native/command_line.h"

#include <getopt.h>

#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>

namespace txtriage {
namespace {

void print_usage(const std::string& summary, const std::vector<Flag>& flags) {
  std::printf("%s\n\n", summary.c_str());
  for (const Flag& flag : flags) {
    std::string note = flag.fallback ? "" : " (required)";
    if (flag.fallback && !flag.fallback->empty()) note = " (default " + *flag.fallback + ")";
    std::printf("  --%-24s %s%s\n", (flag.name + " " + flag.value_name).c_str(), flag.help.c_str(),
                note.c_str());
  }
}

}  // namespace

CommandLine::CommandLine(int argc, char** argv, const std::string& summary,
                         const std::vector<Flag>& flags) {
  std::vector<option> options;
  for (const Flag& flag : flags) {
    options.push_back({flag.name.c_str(), required_argument, nullptr, 0});
    if (flag.fallback) values_[flag.name] = *flag.fallback;
  }
  options.push_back({"help", no_argument, nullptr, 'h'});
  options.push_back({});

  int index = 0;
  for (int found = 0; (found = getopt_long(argc, argv, "+:h", options.data(), &index)) != -1;) {
    if (found == 'h') {
      print_usage(summary, flags);
      std::exit(0);
    }
    const std::string word = argv[optind - 1];
    if (found == ':') throw std::invalid_argument(word + " needs a value");
    if (found == '?') throw std::invalid_argument("a flag is unknown, at " + word + ": see --help");
    values_[flags[index].name] = optarg;
  }
  if (optind < argc) {
    throw std::invalid_argument("'" + std::string(argv[optind]) + "' is not a flag: see --help");
  }
  for (const Flag& flag : flags) {
    if (values_.contains(flag.name)) continue;
    throw std::invalid_argument("--" + flag.name + " " + flag.value_name + " is required");
  }
}

std::uint64_t CommandLine::number(const std::string& name, std::uint64_t least,
                                  std::uint64_t most) const {
  const std::string& digits = text(name);
  const char* const end = digits.data() + digits.size();
  std::uint64_t value = 0;
  const auto [stop, error] = std::from_chars(digits.data(), end, value);
  if (error == std::errc() && stop == end && value >= least && value <= most) return value;
  throw std::invalid_argument("--" + name + " must be a whole number from " +
                              std::to_string(least) + " to " + std::to_string(most) + ", not '" +
                              digits + "'");
}

int report_errors(const char* program, int argc, char** argv, void (*body)(int, char**)) {
  try {
    body(argc, argv);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s: %s\n", program, error.what());
    return 2;
  }
}

}  // namespace txtriage
