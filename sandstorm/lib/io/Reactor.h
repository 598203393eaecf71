#pragma once

#include <sandstorm/api/SandstormConfigIF.h>
#include <sandstorm/core/spi/Host.h>
#include <sandstorm/lib/io/BoundPort.h>
#include <sandstorm/lib/io/EventLoop.h>

#include <atomic>
#include <unordered_map>

namespace seda::sandstorm::lib::io {

class Endpoint;

enum class StopPhase { Running, Stopping, Sealed, Stopped };

/// One runtime's sockets and files: their loops, their settings and their part in the stop. Handles keep it
/// alive after that. Any thread may use it, and its locks come after any endpoint's.
class Reactor final : public core::Service {
 public:
  struct Settings {
    explicit Settings(const api::SandstormConfigIF& config);

    std::string bindAddress;
    int maxQueuedPackets;
    std::size_t maxQueuedBytes;
    core::Millis stallTimeout;
    core::Millis connectTimeout;
    core::Millis halfCloseTimeout;
    core::Millis closeTimeout;
    core::Nanos readInterval;  ///< Of the rate controller, or 0.
  };

  explicit Reactor(core::Host& host);
  ~Reactor() override;

  [[nodiscard]] const Settings& settings() const { return settings_; }
  [[nodiscard]] const core::Logger& log() const { return log_; }
  [[nodiscard]] StopPhase phase() const { return phase_; }
  [[nodiscard]] bool isStopping() const { return phase_ != StopPhase::Running; }
  [[nodiscard]] bool isReloading() const { return reloading_; }
  [[nodiscard]] bool hasDrainEnded() const { return drainEnded_; }

  StagePorts& ports() { return ports_; }

  /// The stop has left a request without the application's answer.
  void requestCutOff() { ++cutOff_; }

  /// A share of the endpoints, with a loop and a lock of its own.
  struct Shard {
    std::shared_ptr<EventLoop> loop;
    core::Polling polling;
    mutable std::mutex mutex;
    std::unordered_map<const Endpoint*, std::weak_ptr<Endpoint>> endpoints;
    std::uint64_t enrolments = 0;
  };

  /// Each in turn.
  Shard& chooseShard() { return shards_[nextShard_++ % shards_.size()]; }

  /// For trouble that a peer can repeat at will.
  void warn(const std::string& message);
  void warnOfMemory() noexcept;

  void connectionOpened() { ++opened_; }
  void connectionClosed() { ++closed_; }

  /// When the rate controller allows one more read.
  core::TimePoint reserveRead(core::TimePoint now);

  void beginSwap(const core::Stage& stage) override { ports_.beginSwap(stage); }
  void endSwap(const core::Stage& stage, bool succeeded) override { ports_.endSwap(stage, succeeded); }
  void beginStop(core::StopCause cause) override;
  std::optional<std::uint64_t> restingCount() override;
  Pending pending() override;
  void drainEnded() override { drainEnded_ = true; }
  void seal() override { enterPhase(StopPhase::Sealed); }
  void stop() override;
  void describe(core::Report& report) const override;

 private:
  [[nodiscard]] std::vector<std::shared_ptr<Endpoint>> endpoints() const;
  void enterPhase(StopPhase phase);
  void addProfileSeries();

  core::Host& host_;
  const Settings settings_;
  const core::Logger log_;
  core::LogThrottle warnings_;
  StagePorts ports_;

  std::atomic<StopPhase> phase_{StopPhase::Running};
  std::atomic<bool> reloading_{false};
  std::atomic<bool> drainEnded_{false};
  std::atomic<std::size_t> cutOff_{0};
  std::atomic<std::uint64_t> opened_{0};
  std::atomic<std::uint64_t> closed_{0};

  std::mutex readsMutex_;
  core::TimePoint nextRead_;

  std::atomic<std::size_t> nextShard_{0};
  std::vector<Shard> shards_;
};

}  // namespace seda::sandstorm::lib::io
