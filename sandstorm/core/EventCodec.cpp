#include <sandstorm/core/EventCodec.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <shared_mutex>
#include <stdexcept>
#include <typeindex>

namespace seda::sandstorm::core {
namespace {

struct Table {
  std::shared_mutex mutex;
  std::map<std::type_index, EventCodec> byType;
  std::map<std::string, const EventCodec*, std::less<>> byName;
};

/// Never destroyed, because a runtime may be a static object.
Table& table() {
  static auto* const only = new Table;
  return *only;
}

bool isName(std::string_view name) {
  return !name.empty() && name.size() <= 100 && std::ranges::all_of(name, [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '.' ||
           c == '_' || c == '-';
  });
}

}  // namespace

void EventCodec::add(const std::type_info& type, EventCodec codec) {
  if (!isName(codec.name) || !codec.encode || !codec.decode)
    throw std::invalid_argument(
        "a codec needs two functions, and a name of up to 100 letters, digits and ._-");
  const std::lock_guard lock(table().mutex);
  if (const auto known = table().byType.find(type); known != table().byType.end()) {
    if (known->second.name == codec.name) return;
    throw std::invalid_argument(api::typeName(type) + " has the codec " + known->second.name + " already");
  }
  if (table().byName.contains(codec.name))
    throw std::invalid_argument("the codec name " + codec.name + " is another type's");
  const EventCodec& added = table().byType.emplace(type, std::move(codec)).first->second;
  table().byName.emplace(added.name, &added);
}

const EventCodec* EventCodec::find(const std::type_info& type) {
  const std::shared_lock lock(table().mutex);
  const auto found = table().byType.find(type);
  return found != table().byType.end() ? &found->second : nullptr;
}

const EventCodec* EventCodec::find(std::string_view name) {
  const std::shared_lock lock(table().mutex);
  const auto found = table().byName.find(name);
  return found != table().byName.end() ? found->second : nullptr;
}

}  // namespace seda::sandstorm::core
