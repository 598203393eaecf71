#pragma once

#include <sandstorm/api/SinkIF.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace seda::sandstorm::core {

class Wait;
struct WaitNode;

/// Lets something that is not a stage, and has a backlog of its own, pause the stages that add to it. A
/// socket with many writes waiting is one. One thread at a time may use it, except where noted.
class Pauser {
 public:
  /// The live view shows `name` as what those stages wait for.
  explicit Pauser(std::string name);
  Pauser(const Pauser&) = delete;
  Pauser& operator=(const Pauser&) = delete;
  ~Pauser() { resumeAll(); }

  /// The calling stage, if there is one, gets no further event until resumeAll(). Unless `evenForSignals`, it
  /// still runs as far as any signal in its queue.
  void pauseCaller(bool evenForSignals = false);
  void resumeAll();

  [[nodiscard]] bool isPausing() const { return !pauses_.empty(); }

  /// Say so while this cannot go on for lack of room in `sink`, so that holdsUp() sees circles through it.
  void setWaitingFor(api::SinkIF& sink, bool waiting);

  /// Whether the stage of `sink` waits for this, directly or through others. Waiting for room in such a
  /// sink would never end. Any thread may call it.
  [[nodiscard]] bool holdsUp(api::SinkIF& sink) const;

  /// Nullopt unless a stage is calling. Otherwise a number that changes from one of its turns to the next.
  [[nodiscard]] static std::optional<std::uint64_t> callersTurn();

 private:
  const std::shared_ptr<WaitNode> node_;
  std::vector<std::shared_ptr<Wait>> pauses_;
};

}  // namespace seda::sandstorm::core
