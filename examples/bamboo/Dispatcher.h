#pragma once

#include <sandstorm/api/api.h>

#include <map>
#include <mutex>
#include <typeindex>
#include <vector>

namespace bamboo {

using namespace seda::sandstorm::api;

/// Sends each event to all who have subscribed to its type. Any thread may use it.
class Dispatcher {
 public:
  /// Defined in the common library, not here, so that every plugin gets the same one.
  static Dispatcher& instance();

  void subscribe(std::type_index type, SinkPtr sink);
  void unsubscribe(const SinkPtr& sink);

  /// All the subscribers get the event, or none does and this returns false.
  bool dispatch(const EventPtr& event);

 private:
  std::mutex mutex_;
  std::map<std::type_index, std::vector<SinkPtr>> subscribers_;
};

}  // namespace bamboo
