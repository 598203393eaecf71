#pragma once

#include <sandstorm/api/internal/EventType.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace seda::sandstorm::core {

struct EventType {
  /// Nullopt unless `symbol` is the record of an event type.
  static std::optional<EventType> fromSymbol(std::string_view symbol);

  [[nodiscard]] bool isPrivate() const { return api::detail::isPrivateTypeName(name); }

  std::string name;
  api::detail::EventLayout layout;       ///< All 0 for a private one that has not been recorded.
  const std::type_info* info = nullptr;  ///< Once its library is open.
};

/// The event types of libraries that are to run in one process. For one thread at a time.
class EventTypes {
 public:
  static constexpr const char* kAdvice =
      "rebuild both with one definition, or put each in a namespace of its own";
  static constexpr const char* kAdviceAtSwap =
      "events of the old one may still exist, so reload or restart instead";

  /// With those of the program and of the plugins that it has opened.
  static EventTypes ofThisProcess();

  /// Does as add() for the process.
  static void addToThisProcess(const std::string& library, const std::vector<EventType>& types);

  /// Throws ClassLoadException, and adds nothing, if one has the name of an earlier type but another layout.
  void add(const std::string& library, const std::vector<EventType>& types, const char* advice = kAdvice);

 private:
  struct Use {
    api::detail::EventLayout layout;
    std::string library;
  };

  std::map<std::string, Use> byName_;
};

/// The private event types of a plugin's builds. Events of one build reach the next, which has to know them
/// as its own. For one thread at a time.
class PrivateEventTypes {
 public:
  /// Makes each of a build that has just been opened the same type as its forerunner. Throws
  /// ClassLoadException if one has changed.
  void identify(const std::string& library, const std::vector<EventType>& types) const;

  void add(const std::vector<EventType>& types);

 private:
  /// Several source files may have one of the same name. Those are told apart by their order.
  using ByName = std::map<std::string, std::vector<EventType>>;

  static ByName sort(const std::vector<EventType>& types);

  ByName known_;
};

}  // namespace seda::sandstorm::core
