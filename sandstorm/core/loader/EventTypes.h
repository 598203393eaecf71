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

  std::string name;
  api::detail::EventLayout layout;
};

/// The event types of libraries that are to run in one process. For one thread at a time.
class EventTypes {
 public:
  /// With those of the program and of the plugins that it has opened.
  static EventTypes ofThisProcess();

  /// Does as add() for the process.
  static void addToThisProcess(const std::string& library, const std::vector<EventType>& types);

  /// Throws ClassLoadException, and adds nothing, if one has the name of an earlier type but another layout.
  void add(const std::string& library, const std::vector<EventType>& types);

 private:
  struct Use {
    api::detail::EventLayout layout;
    std::string library;
  };

  std::map<std::string, Use> byName_;
};

}  // namespace seda::sandstorm::core
