// How a library records the event types that it makes or casts to.
//
// Types are matched across libraries by name, so two that differ under one name would corrupt memory. Each
// use leaves a variable whose symbol spells the type and its layout, and the loader compares those before a
// library runs. Since a symbol can be hidden and stripped, the variable also registers the type when the
// library is opened.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <string_view>
#include <type_traits>
#include <typeinfo>

namespace seda::sandstorm::api::detail {

/// What a compiler can tell of a type. It is the same with g++ and clang.
struct EventLayout {
  unsigned size;
  unsigned alignment;
  unsigned used;          ///< The size without the padding at the end, in which a new member can hide.
  unsigned copiesSafely;  ///< 1 if a copy cannot throw, which sets numbers apart from strings and containers.
  unsigned version;       ///< The type's `kEventVersion`, or 0.

  bool operator==(const EventLayout&) const = default;
};

bool registerEventType(const std::type_info& type, const EventLayout& layout) noexcept;

template <class T, unsigned... layout>
[[gnu::used, gnu::visibility("default")]] inline const bool eventType =
    registerEventType(typeid(T), {layout...});

template <class T>
constexpr unsigned usedBytesOf() {
  if constexpr (std::is_abstract_v<T>) {
    return sizeof(T);
  } else {
    struct Followed {
      [[no_unique_address]] T event;
      char next;
    };
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Winvalid-offsetof"
    return offsetof(Followed, next);
#pragma GCC diagnostic pop
  }
}

template <class T>
constexpr unsigned versionOf() {
  if constexpr (requires { unsigned{T::kEventVersion}; }) return T::kEventVersion;
  return 0;
}

/// One in an unnamed namespace or a function is another type in each library, whatever its name.
constexpr bool isPrivateTypeName(std::string_view name) {
  constexpr std::array<std::string_view, 4> kSigns{"(anonymous namespace)", "{anonymous}",
                                                   ")::", ") const::"};
  // NOLINTNEXTLINE(readability-container-contains): the installed headers are also C++20
  return std::ranges::any_of(
      kSigns, [&](std::string_view sign) { return name.find(sign) != std::string_view::npos; });
}

template <class T>
consteval bool isPrivateType() {
  return isPrivateTypeName(__PRETTY_FUNCTION__);
}

/// Whether they are one private type, in two builds of a plugin that a swap has brought together.
bool areKin(const std::type_info& one, const std::type_info& other) noexcept;

/// It compiles to no instruction.
template <class Qualified, class T = std::remove_cv_t<Qualified>>
void recordEventType() noexcept {
  if constexpr (std::is_class_v<T>) {
    static_cast<void>(&eventType<T, sizeof(T), alignof(T), usedBytesOf<T>(),
                                 std::is_nothrow_copy_constructible_v<T>, versionOf<T>()>);
  }
}

}  // namespace seda::sandstorm::api::detail
