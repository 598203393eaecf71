#pragma once

#include <sandstorm/api/SandstormConfigIF.h>
#include <sandstorm/core/spi/Host.h>
#include <sandstorm/lib/http/detail/Limits.h>

#include <atomic>
#include <functional>
#include <list>
#include <mutex>

namespace seda::sandstorm::lib::http::detail {

/// The memory that a runtime's request bodies may take together. Any thread may use it, and its lock comes
/// last.
///
/// A body takes its share as it arrives, so announcing a large one costs nothing. If unfinished bodies could
/// take all, each would wait for the others. So they leave room for one body of the largest size, and that
/// room is given only to a body that then has all it can need.
class BodyBudget final : public core::Service {
 public:
  /// One body's part, until it is destroyed.
  class Share {
   public:
    /// The body will never need more than `most`. `wake` is called under the budget's lock, on any thread.
    Share(std::shared_ptr<BodyBudget> budget, std::size_t most, std::function<void()> wake);
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;
    ~Share();

    /// Whether it now has `bytes` or more. If not, it waits in line, and is woken when it has.
    bool growTo(std::size_t bytes);
    [[nodiscard]] bool isWaiting() const { return waiting_; }

    /// For a body that is whole.
    void shrinkTo(std::size_t bytes);

   private:
    friend class BodyBudget;

    const std::shared_ptr<BodyBudget> budget_;
    const std::size_t most_;
    const std::function<void()> wake_;
    std::size_t held_ = 0;
    std::size_t wanted_ = 0;
    std::list<Share*>::iterator place_;
    std::atomic<bool> waiting_{false};
  };

  explicit BodyBudget(const Limits& limits) : total_(limits.bufferedBytes), largestBody_(limits.bodySize) {}
  explicit BodyBudget(core::Host& host) : BodyBudget(Limits(host.getConfig())) {}

  /// Whether any body waits for memory.
  [[nodiscard]] bool isContended() const;

  void describe(core::Report& report) const override;

 private:
  bool grant(Share& share);

  const std::size_t total_;
  const std::size_t largestBody_;
  mutable std::mutex mutex_;
  std::size_t used_ = 0;
  std::list<Share*> line_;
};

}  // namespace seda::sandstorm::lib::http::detail
