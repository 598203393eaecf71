#pragma once

#include <sandstorm/api/internal/StageWrapperIF.h>
#include <sandstorm/core/base/LogSystem.h>
#include <sandstorm/core/stage/ManagedStage.h>
#include <sandstorm/core/stage/StageHost.h>

#include <atomic>

namespace seda::sandstorm::core {

/// Fits a StageWrapperIF that the application has implemented into the runtime's life cycle, as far as that
/// interface allows: its queue can be watched but not closed.
class ForeignStage final : public ManagedStage {
 public:
  ForeignStage(std::shared_ptr<api::StageWrapperIF> wrapper, StageHost& host, const Logger& log);

  [[nodiscard]] const Logger& log() const override { return log_; }
  api::StagePtr handle() override { return handle_; }
  void start() override;
  [[nodiscard]] std::optional<std::uint64_t> restingCount() const override;
  void seal() override {}
  void close() override { closed_ = true; }
  void halt() override { abandoned_ = true; }
  void abandon() override { closed_ = abandoned_ = true; }
  bool tryFinish() override;
  [[nodiscard]] bool isInHandler() const override;
  void reportStuck() override;

 private:
  const std::shared_ptr<api::StageWrapperIF> wrapper_;
  const api::StagePtr handle_;
  StageHost& host_;
  const Logger log_;
  std::atomic<bool> initFailed_{false};
  std::atomic<bool> closed_{false};
  std::atomic<bool> abandoned_{false};
  std::atomic<bool> halting_{false};
  std::atomic<bool> finishing_{false};
  std::atomic<bool> finished_{false};
};

}  // namespace seda::sandstorm::core
