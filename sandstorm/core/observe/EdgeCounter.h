#pragma once

#include <sandstorm/api/ProfilerIF.h>
#include <sandstorm/api/SandstormConfigIF.h>

#include <map>
#include <memory>
#include <mutex>

namespace seda::sandstorm::core {

class StageMeter;

/// The stage graph, as counts of enqueues between stage names.
class EdgeCounter final : public api::StageGraph {
 public:
  explicit EdgeCounter(const api::SandstormConfigIF& config);

  [[nodiscard]] bool enabled() const { return enabled_; }

  /// A stage's meter knows the edges that lead to it, until the stage has finished.
  void follow(const std::string& stage, const std::shared_ptr<const StageMeter>& meter);
  void conclude(const StageMeter* meter);

  [[nodiscard]] std::vector<api::StageGraphEdge> getEdges() const override;
  void dumpGraph() override;

 private:
  using Counts = std::map<std::pair<std::string, std::string>, std::uint64_t>;

  struct Followed {
    std::string stage;
    std::weak_ptr<const StageMeter> meter;

    void addTo(Counts& counts) const;
  };

  const bool enabled_;
  const std::string fileName_;
  mutable std::mutex mutex_;
  std::map<const StageMeter*, Followed> followed_;
  Counts concluded_;
};

}  // namespace seda::sandstorm::core
