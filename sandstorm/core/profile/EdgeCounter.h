#pragma once

#include <sandstorm/api/ProfilerIF.h>
#include <sandstorm/api/SandstormConfigIF.h>

#include <map>
#include <mutex>

namespace seda::sandstorm::core {

/// The stage graph, as counts of enqueues between stage names.
class EdgeCounter final : public api::StageGraph {
 public:
  explicit EdgeCounter(const api::SandstormConfigIF& config);

  [[nodiscard]] bool enabled() const { return enabled_; }
  void record(const std::string& from, const std::string& to, std::size_t events);

  [[nodiscard]] std::vector<api::StageGraphEdge> getEdges() const override;
  void dumpGraph() override;

 private:
  const bool enabled_;
  const std::string fileName_;
  mutable std::mutex mutex_;
  std::map<std::string, std::map<std::string, std::uint64_t>> counts_;
};

}  // namespace seda::sandstorm::core
