// Structs that name their fields once, and the description of their types at run time.
#pragma once

#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

/// Ends a struct by naming all its members, in their order. A trailing underscore is left out of a
/// name, so `delete_` is known as `delete`.
#define TXTRIAGE_FIELDS(...)                                                       \
  static constexpr std::string_view kFieldNames = #__VA_ARGS__;                    \
  auto visit_fields(auto&& txtriage_visit) { return txtriage_visit(__VA_ARGS__); } \
  auto visit_fields(auto&& txtriage_visit) const { return txtriage_visit(__VA_ARGS__); }

namespace txtriage::fields {

using Bytes = std::span<const std::byte>;

inline Bytes bytes_of(std::string_view text) { return std::as_bytes(std::span(text)); }
inline std::string_view text_of(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// The arguments or the result of a procedure that has none.
struct Nothing {
  TXTRIAGE_FIELDS()
};

template <class T>
concept Integer = std::integral<T> && !std::same_as<T, bool>;
template <class T>
concept Text = std::same_as<T, std::string_view> || std::same_as<T, std::string>;
template <class T>
concept Binary = std::same_as<T, Bytes> || std::same_as<T, std::vector<std::byte>>;
template <class T>
concept Optional = std::same_as<T, std::optional<typename T::value_type>>;
template <class T>
concept List = std::same_as<T, std::vector<typename T::value_type>> && !Binary<T>;
template <class T>
concept Struct = requires { T::kFieldNames; };

// clang-format off
enum class Kind : std::uint8_t {
  kU8, kU16, kU32, kU64, kI8, kI16, kI32, kI64,
  kBool, kF64, kText, kBytes, kOptional, kList, kStruct
};
// clang-format on

/// It is a template so that Type, which holds some, can be completed first.
template <class T>
struct Named {
  std::string name;
  T type;

  bool operator==(const Named&) const = default;
};

using Field = Named<struct Type>;

struct Type {
  Kind kind = Kind::kStruct;
  std::vector<Field> fields = {};  ///< A struct's. An optional or a list has one, with no name.

  /// What an optional or a list holds.
  const Type& item() const;

  bool operator==(const Type& other) const;
};

inline const Type& Type::item() const { return fields.front().type; }

// Clang 14 crashes if it is defaulted.
inline bool Type::operator==(const Type& other) const {
  return kind == other.kind && fields == other.fields;
}

namespace detail {

template <class... Members>
struct MemberTypes {};

struct ListMemberTypes {
  template <class... Members>
  MemberTypes<Members...> operator()(const Members&...) const {
    return {};
  }
};

template <Struct T>
using MembersOf = decltype(std::declval<const T&>().visit_fields(ListMemberTypes{}));

/// Takes the first of "a, b_, c".
inline std::string take_name(std::string_view& names) {
  names.remove_prefix(names.find_first_not_of(", "));
  std::string_view name = names.substr(0, names.find_first_of(", "));
  names.remove_prefix(name.size());
  if (name.ends_with('_')) name.remove_suffix(1);
  return std::string(name);
}

template <class T, class... Members>
Type describe_struct(MemberTypes<Members...>);

}  // namespace detail

template <class T>
Type type_of() {
  if constexpr (Integer<T>) {
    constexpr Kind kNarrowest = std::is_signed_v<T> ? Kind::kI8 : Kind::kU8;
    return {static_cast<Kind>(static_cast<int>(kNarrowest) + std::countr_zero(sizeof(T)))};
  } else if constexpr (std::same_as<T, bool>) {
    return {Kind::kBool};
  } else if constexpr (std::same_as<T, double>) {
    return {Kind::kF64};
  } else if constexpr (Text<T>) {
    return {Kind::kText};
  } else if constexpr (Binary<T>) {
    return {Kind::kBytes};
  } else if constexpr (Optional<T>) {
    static_assert(!Optional<typename T::value_type>, "JSON and Python have only one null.");
    return {Kind::kOptional, {{"", type_of<typename T::value_type>()}}};
  } else if constexpr (List<T>) {
    return {Kind::kList, {{"", type_of<typename T::value_type>()}}};
  } else {
    static_assert(Struct<T>,
                  "A field is an integer, bool, double, std::string_view, std::string, Bytes, "
                  "std::optional, std::vector, or a struct that ends with TXTRIAGE_FIELDS.");
    return detail::describe_struct<T>(detail::MembersOf<T>{});
  }
}

template <class T, class... Members>
Type detail::describe_struct(MemberTypes<Members...>) {
  constexpr bool kHasAnother = requires { T{std::declval<Members>()..., {}}; };
  static_assert(!kHasAnother, "TXTRIAGE_FIELDS must name every member of its struct.");
  [[maybe_unused]] std::string_view names = T::kFieldNames;
  return {Kind::kStruct, {Field{take_name(names), type_of<Members>()}...}};
}

}  // namespace txtriage::fields
