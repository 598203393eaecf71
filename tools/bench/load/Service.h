// A stage with synthetic work, for the measurements of load conditioning and of the concurrency models.
#pragma once

#include <sandstorm/api/api.h>
#include <sandstorm/core/core.h>

#include <atomic>

#include "Measurement.h"

namespace bench {

namespace api = seda::sandstorm::api;
namespace core = seda::sandstorm::core;

/// "name=value" arguments. Those with a dot are the runtime's global settings.
class Options {
 public:
  explicit Options(const Arguments& arguments);

  [[nodiscard]] std::string text(const std::string& name, const std::string& fallback = "") const;
  [[nodiscard]] double number(const std::string& name, double fallback = 0) const;
  [[nodiscard]] Nanos millis(const std::string& name) const;
  [[nodiscard]] core::SandstormConfig config() const { return core::SandstormConfig(settings_); }

 private:
  std::map<std::string, std::string> values_;
  std::vector<std::string> settings_;
};

struct Request final : core::TimeStampedEvent, api::ClassQueueElementIF {
  [[nodiscard]] int getRequestClass() const override { return hidesClass ? -1 : requestClass; }

  int requestClass = 0;
  std::size_t phase = 0;
  Nanos spin{};     ///< Holds a CPU until this much time has passed.
  Nanos compute{};  ///< Uses this much CPU time.
  Nanos sleep{};

  // On a Path.
  bool hidesClass = false;
  Clock::time_point sentAt;
  std::atomic<int> branches{0};
  std::atomic<bool> isDropped{false};
};

class Service : public api::EventHandlerIF {
 public:
  using Reply = std::function<void(api::EventPtr&&, Request&)>;

  /// With a `perBatch` cost it takes whole batches, and replies when each is done.
  static std::shared_ptr<Service> create(Reply reply, Nanos perBatch = {});

  explicit Service(Reply reply) : reply_(std::move(reply)) {}

  void handleEvent(api::EventPtr event) override;

  /// What is still queued is then dropped with no work.
  void finish() { finished_ = true; }

  /// How many threads are in the handler.
  [[nodiscard]] int inside() const { return inside_; }

 protected:
  static void work(const Request& request);

  Reply reply_;
  std::atomic<bool> finished_{false};
  std::atomic<int> inside_{0};
};

}  // namespace bench
