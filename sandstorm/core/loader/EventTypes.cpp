#include <sandstorm/api/Exceptions.h>
#include <sandstorm/core/loader/EventTypes.h>
#include <sandstorm/core/loader/LinkedClasses.h>
#include <sandstorm/core/loader/TypeKinship.h>

#include <boost/core/demangle.hpp>
#include <charconv>
#include <format>
#include <mutex>
#include <ranges>
#include <utility>

namespace seda::sandstorm::core {
namespace {

using api::detail::EventLayout;

constexpr std::string_view kMangledRecord = "_ZN4seda9sandstorm3api6detail9eventTypeI";
constexpr std::string_view kRecord = "seda::sandstorm::api::detail::eventType<";

/// Never destroyed, since a library may be opened at any time.
struct ProcessTypes {
  static ProcessTypes& get() {
    static auto* const instance = new ProcessTypes;
    return *instance;
  }

  std::mutex mutex;
  std::vector<std::pair<std::string, EventLayout>> linked;  ///< By their mangled names.
  EventTypes types;
};

std::string describe(const EventLayout& layout, const EventLayout& other) {
  std::string text = std::to_string(layout.size) + " bytes";
  if (layout.alignment != other.alignment) text += " aligned to " + std::to_string(layout.alignment);
  if (layout.size == other.size && layout.used != other.used)
    text += ", " + std::to_string(layout.used) + " in use";
  if (layout.copiesSafely != other.copiesSafely)
    text += layout.copiesSafely != 0 ? ", of plain members" : ", with a member such as a string";
  if (layout.version != other.version) text += ", version " + std::to_string(layout.version);
  return text;
}

}  // namespace

// "eventType<shop::Order, 24u, 8u, 20u, 1u, 0u>" is read from its end, since the name may hold commas.
std::optional<EventType> EventType::fromSymbol(std::string_view symbol) {
  if (!symbol.starts_with(kMangledRecord)) return std::nullopt;
  const std::string readable = boost::core::demangle(
      std::string(symbol.substr(0, symbol.find('.'))).c_str());  // a linker may add a suffix
  if (!readable.starts_with(kRecord)) return std::nullopt;
  std::string_view rest = std::string_view(readable).substr(kRecord.size());
  EventLayout layout{};
  for (unsigned* field :
       {&layout.version, &layout.copiesSafely, &layout.used, &layout.alignment, &layout.size}) {
    const std::size_t comma = rest.rfind(", ");
    if (comma == std::string_view::npos ||
        std::from_chars(rest.begin() + comma + 2, rest.end(), *field).ec != std::errc())
      return std::nullopt;
    rest = rest.substr(0, comma);
  }
  return EventType{std::string(rest), layout};
}

void EventTypes::add(const std::string& library, const std::vector<EventType>& types, const char* advice) {
  for (const auto& [name, layout, info] : types) {
    const auto known = byName_.find(name);
    if (known == byName_.end() || known->second.layout == layout || known->second.library == library)
      continue;
    const Use& use = known->second;
    throw api::ClassLoadException("the event type " + name + " differs between " + use.library + " (" +
                                  describe(use.layout, layout) + ") and " + library + " (" +
                                  describe(layout, use.layout) + "); " + advice);
  }

  for (const EventType& type : types) {
    if (!type.isPrivate() && type.layout.size > 0) byName_.try_emplace(type.name, Use{type.layout, library});
  }
}

EventTypes EventTypes::ofThisProcess() {
  ProcessTypes& process = ProcessTypes::get();
  const std::lock_guard lock(process.mutex);
  // Names are made readable only now, so that a program with no plugin never pays for it.
  for (const auto& [mangled, layout] : std::exchange(process.linked, {})) {
    if (EventType type{boost::core::demangle(mangled.c_str()), layout}; !type.isPrivate())
      process.types.byName_.try_emplace(std::move(type.name), Use{layout, "the program itself"});
  }
  return process.types;
}

void EventTypes::addToThisProcess(const std::string& library, const std::vector<EventType>& types) {
  ProcessTypes& process = ProcessTypes::get();
  const std::lock_guard lock(process.mutex);
  process.types.add(library, types);
}

PrivateEventTypes::ByName PrivateEventTypes::sort(const std::vector<EventType>& types) {
  ByName sorted;
  for (const EventType& type : types) {
    if (type.isPrivate()) sorted[type.name].push_back(type);
  }
  for (auto& [name, namesakes] : sorted) std::ranges::sort(namesakes, {}, &EventType::info);
  return sorted;
}

void PrivateEventTypes::identify(const std::string& library, const std::vector<EventType>& types) const {
  for (const auto& [name, namesakes] : sort(types)) {
    const auto known = known_.find(name);
    if (known == known_.end()) continue;
    if (known->second.size() != namesakes.size())
      throw api::ClassLoadException(std::format(
          "{} has {} event types named {}, and the running build has {}, so they cannot be matched", library,
          namesakes.size(), name, known->second.size()));
    for (const auto& [earlier, type] : std::views::zip(known->second, namesakes)) {
      if (type.layout != earlier.layout && type.layout.size > 0 && earlier.layout.size > 0)
        throw api::ClassLoadException(
            std::format("the event type {} differs between the running build ({}) and {} ({}); {}", name,
                        describe(earlier.layout, type.layout), library, describe(type.layout, earlier.layout),
                        EventTypes::kAdviceAtSwap));
      makeKin(*earlier.info, *type.info);
    }
  }
}

void PrivateEventTypes::add(const std::vector<EventType>& types) { known_.merge(sort(types)); }

}  // namespace seda::sandstorm::core

bool seda::sandstorm::api::detail::registerEventType(const std::type_info& type,
                                                     const EventLayout& layout) noexcept {
  if (core::PluginLoadScope* scope = core::PluginLoadScope::current()) {
    scope->eventTypes.push_back({boost::core::demangle(type.name()), layout, &type});
    return true;
  }
  core::ProcessTypes& process = core::ProcessTypes::get();
  const std::lock_guard lock(process.mutex);
  process.linked.emplace_back(type.name(), layout);
  return true;
}
