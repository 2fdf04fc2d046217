// txtriage-workload: tells the Python side a workload's partitions and transaction types.
#include <cstdio>
#include <exception>
#include <string>
#include <string_view>

#include "wire/format.h"
#include "workloads/json_options.h"
#include "workloads/workload.h"

namespace {

// Procedure names are identifiers, which JSON needs no escapes for.
void describe(const txtriage::Workload& workload) {
  std::printf(R"({"partitions": %zu, "types": [)",
              workload.partitions(txtriage::wire::kMaxWorkers).size());
  const char* separator = "";
  for (const txtriage::TransactionType& type : workload.types()) {
    std::printf(
        R"(%s{"name": "%s", "argument_bytes": %u, "result_bytes": %u, "group": %u, "priority": %u})",
        separator, type.name.c_str(), type.argument_bytes, type.result_bytes, type.group,
        type.priority);
    separator = ", ";
  }
  std::puts("]}");
}

/// Python shows standard error as it is, and reads which options to blame from standard output.
int describe_or_refuse(const char* settings) {
  try {
    describe(*txtriage::make_workload(settings));
    return 0;
  } catch (const txtriage::OptionError& error) {
    for (const std::string& option : error.options) std::printf("\nblame %s", option.c_str());
    std::fprintf(stderr, "%s\n", error.what());
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
  }
  return 2;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc == 3 && std::string_view(argv[1]) == "describe") return describe_or_refuse(argv[2]);
  std::fputs("Usage: txtriage-workload describe JSON\n", stderr);
  return 2;
}
