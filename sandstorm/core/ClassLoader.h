#pragma once

#include <sandstorm/api/Exceptions.h>
#include <sandstorm/api/Plugin.h>
#include <sandstorm/api/QueueElementIF.h>

#include <memory>
#include <string>
#include <vector>

namespace seda::sandstorm::api {
class SandstormConfigIF;
}

namespace seda::sandstorm::core {

/// Finds classes that SANDSTORM_PLUGIN_CLASS offers, and makes objects of them as any of their public bases.
/// It is for one thread at a time, and throws api::ClassLoadException.
///
/// It looks in the program itself, and then at the `*.so` files of each plugin directory in turn. A library
/// is opened only when an object is wanted from it, and is never closed, because events outlive their stage.
/// What is opened is a private copy, so the file may be overwritten.
class ClassLoader {
 public:
  struct ClassInfo {
    std::string name;
    std::string library;  ///< "" for a class in the program itself.
    std::string abi;      ///< The class can be loaded if this is SANDSTORM_ABI.
  };

  /// Searches the plugin directories of `config`.
  explicit ClassLoader(const api::SandstormConfigIF& config);
  ~ClassLoader();

  /// In the order searched.
  [[nodiscard]] const std::vector<std::string>& directories() const;

  /// Where a class would be loaded from. It runs no library's code. With `library`, only that file is
  /// considered: a path, relative to the config file or a plugin directory, in which "lib" and ".so" may
  /// be left out. It refuses a library with an event type that has another layout in the program, in a plugin
  /// that is open, or in a library that it has found before.
  ClassInfo find(const std::string& className, const std::string& library = "");

  /// Every class that the search meets, hidden and stale ones too. It runs no library's code.
  std::vector<ClassInfo> list();

  /// A new object. What its constructor throws passes through.
  template <class Base>
  std::shared_ptr<Base> create(const std::string& className, const std::string& library = "") {
    const ClassInfo info = find(className, library);
    std::shared_ptr<Base> object = load(info).createAs<Base>();
    if (!object) throwNotDerived(info, api::typeName(typeid(Base)));
    return object;
  }

 private:
  struct State;

  const api::detail::ClassDescriptor& load(const ClassInfo& info);
  [[noreturn]] static void throwNotDerived(const ClassInfo& info, const std::string& base);

  std::unique_ptr<State> state_;
};

}  // namespace seda::sandstorm::core
