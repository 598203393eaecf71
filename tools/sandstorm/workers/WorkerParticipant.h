#pragma once

#include "control/Deployment.h"
#include "workers/Link.h"

namespace seda::sandstorm::runner {

/// A worker in a change, as the thread that leads that sees it.
class WorkerParticipant final : public Participant {
 public:
  /// It keeps `enlistment` while it lasts.
  WorkerParticipant(int slot, std::shared_ptr<const Link> changes, std::function<void()> kill,
                    std::shared_ptr<void> enlistment)
      : slot_(slot),
        changes_(std::move(changes)),
        kill_(std::move(kill)),
        enlistment_(std::move(enlistment)) {}

  [[nodiscard]] std::string name() const override { return "worker " + std::to_string(slot_); }
  void tell(nlohmann::json step) override;
  std::optional<nlohmann::json> awaitAnswer(core::TimePoint deadline) override;
  void replace() override;

 private:
  const int slot_;
  const std::shared_ptr<const Link> changes_;
  const std::function<void()> kill_;
  const std::shared_ptr<void> enlistment_;
  int lastStep_ = 0;  ///< An answer to an earlier one may still come.
  bool hasEnded_ = false;
};

}  // namespace seda::sandstorm::runner
