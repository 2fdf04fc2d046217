#include "workloads/json_options.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>
#include <stdexcept>

namespace txtriage {
namespace {

using nlohmann::json;

constexpr std::size_t kMaxJsonBytes = 16384;
constexpr std::size_t kMaxQuotedBytes = 60;

template <class Names>
std::string joined(const Names& names) {
  std::string text;
  for (const auto& name : names) text.append(text.empty() ? "" : ", ").append(name);
  return text;
}

std::string quoted(const json& value) {
  if (value.is_structured()) return std::string("an ") + value.type_name();
  const std::string text = value.dump(-1, ' ', true);
  return text.size() <= kMaxQuotedBytes ? text : text.substr(0, kMaxQuotedBytes) + "...";
}

class ParsedOptions final : public JsonOptions {
 public:
  explicit ParsedOptions(json object) : object_(std::move(object)) {}

  std::uint32_t integer(const char* name, std::uint32_t fallback, std::uint32_t least,
                        std::uint32_t most) override {
    const json* value = find(name);
    if (value == nullptr) return fallback;
    if (!value->is_number_unsigned() || value->get<std::uint64_t>() < least ||
        value->get<std::uint64_t>() > most) {
      refuse(name, "a whole number from " + std::to_string(least) + " to " + std::to_string(most));
    }
    return value->get<std::uint32_t>();
  }

  double number(const char* name, double fallback, double least, double most) override {
    const json* value = find(name);
    if (value == nullptr) return fallback;
    if (!value->is_number() || value->get<double>() < least || value->get<double>() > most) {
      std::ostringstream wanted;
      wanted << "a number from " << least << " to " << most;
      refuse(name, wanted.str());
    }
    return value->get<double>();
  }

  bool flag(const char* name, bool fallback) override {
    const json* value = find(name);
    if (value != nullptr && !value->is_boolean()) refuse(name, "true or false");
    return value != nullptr ? value->get<bool>() : fallback;
  }

  std::string text(const char* name, const std::string& fallback) override {
    const json* value = find(name);
    if (value != nullptr && !value->is_string()) refuse(name, "a string");
    return value != nullptr ? value->get<std::string>() : fallback;
  }

  std::size_t choice(const char* name, std::initializer_list<std::string_view> choices) override {
    const json* value = find(name);
    if (value == nullptr) return 0;
    const auto* found =
        std::ranges::find(choices, value->is_string() ? value->get<std::string>() : "");
    if (found == choices.end()) refuse(name, "one of " + joined(choices));
    return static_cast<std::size_t>(found - choices.begin());
  }

  void refuse_unknown() const override {
    for (const auto& item : object_.items()) {
      if (known_.contains(item.key())) continue;
      throw OptionError({item.key()}, "The workload has no option " + quoted(json(item.key())) +
                                          ". It has " + joined(known_) + ".");
    }
  }

 private:
  const json* find(const char* name) {
    known_.insert(name);
    const auto found = object_.find(name);
    return found != object_.end() ? &*found : nullptr;
  }

  [[noreturn]] void refuse(const char* name, const std::string& wanted) const {
    throw OptionError({name}, std::string("The workload's \"") + name + "\" is " +
                                  quoted(object_.at(name)) + ", and must be " + wanted + ".");
  }

  const json object_;
  std::set<std::string> known_;
};

}  // namespace

std::unique_ptr<JsonOptions> parse_options(std::string_view text) {
  if (text.size() > kMaxJsonBytes) {
    throw std::runtime_error("The workload's JSON is longer than the limit of " +
                             std::to_string(kMaxJsonBytes) + " bytes.");
  }
  json object = json::parse(text, nullptr, false);
  if (!object.is_object()) {
    throw std::runtime_error(R"(The workload must be a JSON object, such as {"name": "ycsb"}.)");
  }
  return std::make_unique<ParsedOptions>(std::move(object));
}

}  // namespace txtriage
