#include "plumbing/command_line.h"

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <iomanip>
#include <sstream>
#include <stdexcept>

namespace txtriage {
namespace {

std::string usage(const std::string& summary, const std::vector<Flag>& flags) {
  std::ostringstream text;
  text << summary << "\n\n" << std::left;
  for (const Flag& flag : flags) {
    std::string note = flag.fallback ? "" : " (required)";
    if (flag.fallback && !flag.fallback->empty()) note = " (default " + *flag.fallback + ")";
    text << "  --" << std::setw(24) << flag.name + " " + flag.value_name << " " << flag.help << note
         << "\n";
  }
  return text.str();
}

}  // namespace

CommandLine::CommandLine(int argc, char** argv, const std::string& summary,
                         const std::vector<Flag>& flags) {
  for (const Flag& flag : flags) {
    if (flag.fallback) values_[flag.name] = *flag.fallback;
  }
  for (int next = 1; next < argc;) {
    const std::string word = argv[next++];
    if (word == "--help" || word == "-h") throw HelpRequest(usage(summary, flags));
    const std::size_t equals = word.find('=');
    const std::string name = word.substr(0, equals);
    const auto flag = name.starts_with("--") ? std::ranges::find(flags, name.substr(2), &Flag::name)
                                             : flags.end();
    if (flag == flags.end())
      throw std::invalid_argument("'" + name + "' is not a flag: see --help");
    given_.insert(flag->name);
    std::string& value = values_[flag->name];
    if (name != word) {
      value = word.substr(equals + 1);
    } else if (flag->value_name.empty()) {
      value = "on";
    } else if (next < argc) {
      value = argv[next++];
    } else {
      throw std::invalid_argument(word + " needs a value");
    }
  }
  for (const Flag& flag : flags) {
    if (values_.contains(flag.name)) continue;
    throw std::invalid_argument("--" + flag.name + " " + flag.value_name + " is required");
  }
}

const std::string& CommandLine::guarding_path(const std::string& name) const {
  if (!given_.contains(name) || !text(name).empty()) return text(name);
  throw std::invalid_argument("--" + name + " is empty: name a file, or leave the flag out");
}

bool CommandLine::either(const std::string& name, const std::string& yes,
                         const std::string& no) const {
  const std::string& value = text(name);
  if (value == yes || value == no) return value == yes;
  throw std::invalid_argument("--" + name + " must be " + yes + " or " + no + ", not '" + value +
                              "'");
}

std::uint64_t parse_number(const std::string& flag, const std::string& digits, std::uint64_t least,
                           std::uint64_t most) {
  const char* const end = digits.data() + digits.size();
  std::uint64_t value = 0;
  const auto [stop, error] = std::from_chars(digits.data(), end, value);
  if (error == std::errc() && stop == end && value >= least && value <= most) return value;
  throw std::invalid_argument("--" + flag + " must be a whole number from " +
                              std::to_string(least) + " to " + std::to_string(most) + ", not '" +
                              digits + "'");
}

int report_errors(const char* program, int argc, char** argv, void (*body)(int, char**)) {
  try {
    body(argc, argv);
    return 0;
  } catch (const HelpRequest& help) {
    std::fputs(help.what(), stdout);
    return 0;
  } catch (const FailedCheck& failure) {
    std::puts(failure.what());
    return 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s: %s\n", program, error.what());
    return 2;
  }
}

}  // namespace txtriage
