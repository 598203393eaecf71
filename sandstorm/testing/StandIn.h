#pragma once

#include <sandstorm/api/api.h>

#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace seda::sandstorm::testing {

/// What the harness throws when something is not as the test has said. Any framework reports it as a failure.
class TestFailure : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

/// A real stage that only keeps what it gets. Harness::standIn makes one. An event reaches it when the
/// harness runs.
class StandIn {
 public:
  /// What it has received and nobody has taken, oldest first.
  [[nodiscard]] const std::vector<api::EventPtr>& events() const { return events_; }

  /// Takes the oldest. Throws TestFailure if there is none, or it is not a T.
  template <class T = api::QueueElementIF>
  std::shared_ptr<T> take() {
    std::shared_ptr<T> event = events_.empty() ? nullptr : std::dynamic_pointer_cast<T>(events_.front());
    if (!event) throwMissing(typeid(T));
    events_.erase(events_.begin());
    return event;
  }

  std::vector<api::EventPtr> takeAll() { return std::exchange(events_, {}); }

  /// While it is full, its sink refuses as any full sink does.
  void setFull(bool full = true);

  /// Closes its sink for good. Its name is still found.
  void close();

 private:
  friend class Harness;

  [[noreturn]] void throwMissing(const std::type_info& wanted) const;

  std::string name_;
  std::vector<api::EventPtr> events_;
  bool full_ = false;
  bool closed_ = false;
  std::function<void()> apply_;  ///< Makes the stage as full or closed as this says.
};

}  // namespace seda::sandstorm::testing
