// How a library offers classes by name.
//
// Each class is a constant in the section `sandstorm_classes`, under a symbol that spells the ABI and the
// class name. So the loader lists a library's classes, and turns down a stale one, by reading the file:
// none of its code runs until a config asks for one of them.
#pragma once

#include <algorithm>
#include <memory>
#include <string_view>
#include <type_traits>

/// Raised whenever a plugin built with older headers could misbehave.
#define SANDSTORM_ABI_VERSION "2"

// Modes of the standard library that change the layout of its types are part of the ABI.
#if defined(_LIBCPP_VERSION)
#define SANDSTORM_ABI_LIBRARY "_libcxx"
#elif defined(_GLIBCXX_DEBUG)
#define SANDSTORM_ABI_LIBRARY "_glibcxx_debug"
#elif !_GLIBCXX_USE_CXX11_ABI
#define SANDSTORM_ABI_LIBRARY "_old_string"
#else
#define SANDSTORM_ABI_LIBRARY ""
#endif

#define SANDSTORM_ABI SANDSTORM_ABI_VERSION SANDSTORM_ABI_LIBRARY
#define SANDSTORM_CLASS_SECTION "sandstorm_classes"
#define SANDSTORM_CLASS_PREFIX "sandstorm.class.abi"

namespace seda::sandstorm::api::detail {

struct ClassDescriptor {
  std::shared_ptr<void> (*create)();
  /// Throws `object` as a pointer to its class. Catching it as a pointer to a base is how the loader
  /// converts to whichever interface its caller wants, with no list of interfaces.
  void (*throwPointer)(void* object);

  /// A new object, or null if the class does not derive publicly from Base.
  template <class Base>
  [[nodiscard]] std::shared_ptr<Base> createAs() const {
    Base* base = nullptr;
    if (!convert(nullptr, base)) return nullptr;
    const std::shared_ptr<void> object = create();
    convert(object.get(), base);
    return {object, base};
  }

 private:
  template <class Base>
  bool convert(void* object, Base*& result) const {
    try {
      throwPointer(object);
    } catch (Base* base) {  // NOLINT(misc-throw-by-value-catch-by-reference): see throwPointer
      result = base;
      return true;
    } catch (const void*) {  // NOLINT(misc-throw-by-value-catch-by-reference)
    }
    return false;
  }
};

template <class T>
constexpr ClassDescriptor describeClass() {
  static_assert(
      std::is_default_constructible_v<T>,
      "a plugin class needs a public default constructor, and must define every pure virtual method");
  return {[]() -> std::shared_ptr<void> { return std::make_shared<T>(); },
          // NOLINTNEXTLINE(misc-throw-by-value-catch-by-reference)
          [](void* object) { throw static_cast<T*>(object); }};
}

constexpr bool isClassName(std::string_view name) {
  return !name.empty() && std::all_of(name.begin(), name.end(), [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '.' ||
           c == '_' || c == '$';
  });
}

/// Offers a class that is linked into the program. It does nothing in a library that the loader opens.
bool registerLinkedClass(const char* name, const char* abi, const ClassDescriptor& descriptor) noexcept;

}  // namespace seda::sandstorm::api::detail

/// Offers `Type` under `name`, a string literal, which is what a config's `class` key says. Write it outside
/// any class, function or unnamed namespace, in one source file. A type may have several names. It works in
/// a plugin, and in a program that embeds the runtime.
#define SANDSTORM_PLUGIN_CLASS(Type, name) SANDSTORM_DETAIL_NUMBERED_CLASS(Type, name, __COUNTER__)

#define SANDSTORM_DETAIL_NUMBERED_CLASS(Type, name, number) SANDSTORM_DETAIL_CLASS(Type, name, number)
// NOLINTBEGIN(bugprone-macro-parentheses): a type and a literal to be joined
#define SANDSTORM_DETAIL_CLASS(Type, name, number)                                                       \
  static_assert(::seda::sandstorm::api::detail::isClassName(name),                                       \
                "a class name may hold only letters, digits, '.', '_' and '$'");                         \
  extern const ::seda::sandstorm::api::detail::ClassDescriptor sandstormClass##number __asm__(           \
      SANDSTORM_CLASS_PREFIX SANDSTORM_ABI "." name) __attribute__((visibility("default")));             \
  __attribute__((                                                                                        \
      used,                                                                                              \
      section(SANDSTORM_CLASS_SECTION))) constinit const ::seda::sandstorm::api::detail::ClassDescriptor \
      sandstormClass##number = ::seda::sandstorm::api::detail::describeClass<Type>();                    \
  [[maybe_unused]] static const bool sandstormLinkedClass##number =                                      \
      ::seda::sandstorm::api::detail::registerLinkedClass(name, SANDSTORM_ABI, sandstormClass##number);
// NOLINTEND(bugprone-macro-parentheses)
