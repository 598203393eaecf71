#pragma once

#include <sandstorm/api/Types.h>
#include <sandstorm/api/internal/EventType.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <string>
#include <type_traits>
#include <typeinfo>

namespace seda::sandstorm::api {

namespace detail {

/// What a queue must learn about an event with no call and no cast.
struct EventHints {
  // The bits of `carries`: what may ride with the event itself.
  static constexpr std::uint8_t kReceipt = 1;
  static constexpr std::uint8_t kRequest = 2;
  static constexpr std::uint8_t kKey = 4;
  static constexpr std::uint8_t kFunction = 8;  ///< A timer's, which the stage calls in place of its handler.

  // The bits of `traits`.
  static constexpr std::uint8_t kAnswerable = 1;    ///< It is an AnswerableIF.
  static constexpr std::uint8_t kNeverExpires = 2;  ///< Its loss would harm more than its own request.
  static constexpr std::uint8_t kReply = 4;         ///< It answers a call that this process has made.
  static constexpr std::uint8_t kKeepsOrder = 8;    ///< A notice that must not overtake input.
  static constexpr std::uint8_t kQuestion = 16;     ///< It is a core::RequestEvent.

  EventHints() = default;

  /// A copy is a new event of the same size.
  EventHints(const EventHints& other) noexcept : heldBytes(other.heldBytes) {}
  EventHints& operator=(const EventHints& other) noexcept {  // NOLINT(bugprone-unhandled-self-assignment)
    heldBytes = other.heldBytes;
    return *this;
  }
  ~EventHints() = default;

  /// Whether it asks for work, and is not just news of work that was asked for.
  [[nodiscard]] bool mayBeginRequest() const { return !isNotice && (traits & kReply) == 0; }

  std::uint32_t heldBytes = 0;
  std::atomic<std::uint8_t> carries{0};
  std::atomic<bool> sentToAnother{false};  ///< A stage has accepted it from someone other than itself.
  bool isNotice = false;  ///< A library's news of a connection or of finished work, not a request for more.
  std::uint8_t traits = 0;
};

}  // namespace detail

/// The base of every event. The runtime does not synchronise access to an event's contents: a queue hands
/// them over safely, but stages that share one event at the same time need a lock of their own.
///
/// Types are told apart by name across plugins, so declare events in a namespace of your own. Plugins in
/// which one name has two layouts are refused. For a change that keeps the layout, raise a public member
/// `static constexpr unsigned kEventVersion`.
class QueueElementIF {
 public:
  virtual ~QueueElementIF();

  /// A description for logs. The default is the name of the event's type.
  [[nodiscard]] virtual std::string toString() const;

  /// Says how much memory the event keeps alive, which then counts against a stage's `queueCapacityBytes`.
  /// Call it before sending an event that may hold more than a few kilobytes. Buffers, packets and requests
  /// do so themselves.
  void setHeldBytes(std::size_t bytes) {
    hints_.heldBytes = static_cast<std::uint32_t>(std::min<std::size_t>(bytes, UINT32_MAX));
  }
  [[nodiscard]] std::size_t getHeldBytes() const { return hints_.heldBytes; }

  /// For the runtime.
  friend detail::EventHints& hintsOf(QueueElementIF& event) { return event.hints_; }
  friend const detail::EventHints& hintsOf(const QueueElementIF& event) { return event.hints_; }

 private:
  detail::EventHints hints_;
};

/// An event that belongs to a request class, for class-based admission. Higher classes matter more.
class ClassQueueElementIF : public virtual QueueElementIF {
 public:
  /// The class, or -1 for none, which counts as class 0.
  [[nodiscard]] virtual int getRequestClass() const = 0;

  /// Call it before the event is sent. The default throws std::logic_error, for a class that is fixed.
  virtual void setRequestClass(int requestClass);
};

/// An event that keeps its order. A stage handles events with equal keys in the order of their arrival, and
/// one at a time, however many threads it has and also while a coroutine handler is suspended. Other events
/// pass them. So does a reply that gives a place back under `maxInFlight`, if they are waiting for it.
class KeyedQueueElementIF : public virtual QueueElementIF {
 public:
  KeyedQueueElementIF() noexcept {
    std::atomic<std::uint8_t>& carries = hintsOf(*this).carries;
    carries.store(carries.load(std::memory_order_relaxed) | detail::EventHints::kKey,
                  std::memory_order_relaxed);
  }
  // NOLINTNEXTLINE(bugprone-copy-constructor-init): the most derived class copies a virtual base
  KeyedQueueElementIF(const KeyedQueueElementIF& /*other*/) noexcept : KeyedQueueElementIF() {}
  KeyedQueueElementIF& operator=(const KeyedQueueElementIF&) = default;
  ~KeyedQueueElementIF() override = default;

  /// It is asked when the event is sent. For a text, take its std::hash: texts whose hashes collide only wait
  /// for each other.
  [[nodiscard]] virtual std::uint64_t getKey() const = 0;
};

/// The readable name of a type, such as "shop::Order".
std::string typeName(const std::type_info& type);

/// `event` as a T, or null if it is something else or null. It takes a few nanoseconds when T is final.
template <class T>
T* event_cast(QueueElementIF* event) noexcept {
  detail::recordEventType<T>();
  if constexpr (std::is_final_v<T>) {
    if (event == nullptr) return nullptr;
    const bool matches = typeid(*event) == typeid(T) ||
                         (detail::isPrivateType<T>() && detail::areKin(typeid(*event), typeid(T)));
    return matches ? static_cast<T*>(dynamic_cast<void*>(event)) : nullptr;
  } else {
    return dynamic_cast<T*>(event);
  }
}

template <class T>
const T* event_cast(const QueueElementIF* event) noexcept {
  return event_cast<const T>(const_cast<QueueElementIF*>(event));
}

template <class T>
T* event_cast(QueueElementIF& event) noexcept {
  return event_cast<T>(&event);
}

template <class T>
const T* event_cast(const QueueElementIF& event) noexcept {
  return event_cast<T>(&event);
}

template <class T, class Event>
auto* event_cast(const std::shared_ptr<Event>& event) noexcept {
  return event_cast<T>(event.get());
}

}  // namespace seda::sandstorm::api
