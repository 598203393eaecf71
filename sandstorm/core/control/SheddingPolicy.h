#pragma once

#include <sandstorm/core/control/Load.h>

#include <memory>
#include <string_view>

namespace seda::sandstorm::core {

/// Decides what an overloaded stage admits: one `rtController.type`. A new one is made for each overload, and
/// hears only of the events that it has admitted itself.
class SheddingPolicy {
 public:
  virtual ~SheddingPolicy() = default;

  /// Whether `count` more events may enter. `backlogCap` is the most that the stage may ever hold.
  virtual bool admit(TimePoint now, int requestClass, int count, double backlogCap) = 0;

  virtual void completed(TimePoint now, const Completion& done) = 0;

  /// For the profiler: outstanding events, or events a second, as the type has it.
  [[nodiscard]] virtual double limit() const = 0;
};

/// `load` must outlive the policy.
std::unique_ptr<SheddingPolicy> makeDirectPolicy(const Load& load);
std::unique_ptr<SheddingPolicy> makeMulticlassPolicy(const Load& load, TimePoint now);
std::unique_ptr<SheddingPolicy> makePathPolicy(const Load& load);
std::unique_ptr<SheddingPolicy> makeMm1Policy(const Load& load, TimePoint now);
std::unique_ptr<SheddingPolicy> makePidPolicy(const Load& load, TimePoint now);

}  // namespace seda::sandstorm::core
