#pragma once

#include <sandstorm/core/stage/StageHost.h>

#include <mutex>
#include <vector>

namespace seda::sandstorm::core {

/// A runtime's services, one of each type, made on first use. Any thread may call it.
class ServiceTable {
 public:
  /// `make` may ask for other services. Throws std::logic_error after stop().
  std::shared_ptr<Service> find(const std::type_info& type, const StageHost::ServiceMaker& make);

  void beginSwap(const Stage& stage);
  void endSwap(const Stage& stage, bool succeeded);
  void beginStop(StopCause cause);
  [[nodiscard]] std::optional<std::uint64_t> restingCount() const;
  [[nodiscard]] Service::Pending pending() const;
  void seal();
  void drainEnded();
  void describe(Report& report) const;

  /// Each has until `deadline` to come to rest. The last made stops first.
  void stop(TimePoint deadline);

 private:
  using Entries = std::vector<std::pair<const std::type_info*, std::shared_ptr<Service>>>;

  [[nodiscard]] Entries entries() const;

  mutable std::recursive_mutex mutex_;
  Entries entries_;
  const Stage* swapped_ = nullptr;
  std::optional<StopCause> stopping_;
  bool stopped_ = false;
};

}  // namespace seda::sandstorm::core
