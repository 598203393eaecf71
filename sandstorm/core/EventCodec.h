#pragma once

#include <sandstorm/api/QueueElementIF.h>
#include <sandstorm/api/Types.h>

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <typeinfo>

namespace seda::sandstorm::core {

/// How events of one type become bytes and back, for the way to another process. The process has one table of
/// them, which any thread may use.
struct EventCodec {
  /// It travels with the bytes, so both sides must use the same. Letters, digits and `._-`, up to 100.
  std::string name;
  std::function<std::string(const api::QueueElementIF& event)> encode;

  /// It throws if the bytes make no sense. `requestClass` is the sent event's, or -1.
  std::function<api::EventPtr(std::string_view bytes, int requestClass)> decode;

  /// A second codec for the same type and name is ignored. Throws std::invalid_argument if only one of those
  /// is taken.
  static void add(const std::type_info& type, EventCodec codec);

  /// Null if there is none. A type's codec does not serve its subclasses. Codecs are never removed.
  static const EventCodec* find(const std::type_info& type);
  static const EventCodec* find(std::string_view name);
};

/// Registers a codec for T, in `init` or from a static's initialiser. `encode` takes a `const T&` and returns
/// a string. `decode` returns a pointer to a new T. It takes the bytes and, if T has a request class, that
/// class too.
template <class T, class Encode, class Decode>
bool registerCodec(std::string name, Encode encode, Decode decode) {
  EventCodec::add(
      typeid(T),
      {std::move(name),
       [encode](const api::QueueElementIF& event) { return encode(dynamic_cast<const T&>(event)); },
       [decode](std::string_view bytes, [[maybe_unused]] int requestClass) -> api::EventPtr {
         if constexpr (std::is_base_of_v<api::ClassQueueElementIF, T>) {
           return decode(bytes, requestClass);
         } else {
           return decode(bytes);
         }
       }});
  return true;
}

}  // namespace seda::sandstorm::core
