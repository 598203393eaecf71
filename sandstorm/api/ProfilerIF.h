#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace seda::sandstorm::api {

/// A number that the profiler samples.
class ProfilableIF {
 public:
  virtual ~ProfilableIF() = default;

  /// Called on the profiler's thread, also while handlers run. It should return quickly.
  virtual int profileSize() = 0;
};

struct StageGraphEdge {
  std::string fromStage;
  std::string toStage;
  std::uint64_t enqueues = 0;
};

/// Which stage has sent how many events to which. Recorded while `global.profile.graph` is on.
class StageGraph {
 public:
  virtual ~StageGraph() = default;

  [[nodiscard]] virtual std::vector<StageGraphEdge> getEdges() const = 0;

  /// Appends the graph, for Graphviz, to `global.profile.graphfilename`. Throws std::runtime_error if that
  /// cannot be written, and does nothing when the graph is off.
  virtual void dumpGraph() = 0;
};

/// Samples numbers into the profile file. Any thread may call it.
class ProfilerIF {
 public:
  virtual ~ProfilerIF() = default;

  [[nodiscard]] virtual bool enabled() const = 0;

  /// Adds a series. One added from a stage's `init` or handler ends just before that stage's destroy();
  /// any other ends with the runtime. Null is ignored.
  virtual void add(const std::string& name, std::shared_ptr<ProfilableIF> profilable) = 0;

  /// Borrows `profilable`, which must outlive the series. A handler may pass itself or a member.
  void add(const std::string& name, ProfilableIF& profilable);
  void add(const std::string& name, std::function<int()> sample);

  virtual StageGraph& getGraphProfiler() = 0;
};

}  // namespace seda::sandstorm::api
