// A program's long options. The server library reads them too, so getopt's globals are left alone.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

namespace txtriage {

struct Flag {
  std::string name;
  std::string value_name;  ///< Without one, the flag alone means "on".
  std::string help;
  std::optional<std::string> fallback{};  ///< Without one, the flag is required.
};

/// Its text is the usage.
struct HelpRequest : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The program has done its work, and its text is the bad verdict.
struct FailedCheck : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Reads a number that is all or part of the value of `flag`.
std::uint64_t parse_number(const std::string& flag, const std::string& digits, std::uint64_t least,
                           std::uint64_t most);

/// All errors are std::invalid_argument with one line for the user.
class CommandLine {
 public:
  /// Throws HelpRequest if `--help` is given.
  CommandLine(int argc, char** argv, const std::string& summary, const std::vector<Flag>& flags);

  const std::string& text(const std::string& name) const { return values_.at(name); }
  std::uint64_t number(const std::string& name, std::uint64_t least, std::uint64_t most) const {
    return parse_number(name, text(name), least, most);
  }

  /// For a file that protects something. An unset variable must not pass for leaving the flag out.
  const std::string& guarding_path(const std::string& name) const;

  /// Whether a flag of two values has the value `yes`.
  bool either(const std::string& name, const std::string& yes, const std::string& no) const;

 private:
  std::map<std::string, std::string> values_;
  std::set<std::string> given_;
};

/// Runs a program's body. What it throws becomes one line on standard error, and exit status 2.
/// HelpRequest and FailedCheck go to standard output, with status 0 and 1.
int report_errors(const char* program, int argc, char** argv, void (*body)(int, char**));

}  // namespace txtriage
