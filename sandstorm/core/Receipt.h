#pragma once

#include <sandstorm/api/Types.h>

#include <functional>

namespace seda::sandstorm::core {

/// Tells the source of an event what has become of it, so that a source which can send it again knows when
/// not to. It follows the event through any number of stages, whose handlers need not know.
class Receipt {
 public:
  /// From best to worst. The worst that befalls the event counts.
  enum class Fate {
    Handled,    ///< Nothing went wrong.
    Discarded,  ///< A stop found it in a queue, a timer, a sorter or a handler, or kept it out of a queue.
    Failed,     ///< A handler threw for it, or for its batch.
    Expired,    ///< Its deadline passed before a stage could handle it.
  };

  /// Returns a pointer to the same event. When that and all its copies and casts have gone, `onRelease` is
  /// called, on the thread that let go last. It must not throw or block.
  static api::EventPtr attach(api::EventPtr event, std::function<void(Fate)> onRelease);

  /// For a handler that gives up on an event without throwing. It does nothing if the event has no receipt.
  static void mark(const api::EventPtr& event, Fate fate) noexcept;
};

}  // namespace seda::sandstorm::core
