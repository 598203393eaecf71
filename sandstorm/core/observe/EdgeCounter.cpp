#include <sandstorm/core/observe/EdgeCounter.h>
#include <sandstorm/core/spi/Report.h>
#include <sandstorm/core/stage/StageMeter.h>

#include <fstream>

namespace seda::sandstorm::core {

EdgeCounter::EdgeCounter(const api::SandstormConfigIF& config)
    : enabled_(config.getBoolean("global.profile.graph")),
      fileName_(config.getString("global.profile.graphfilename", "")) {}

void EdgeCounter::Followed::addTo(Counts& counts) const {
  const auto alive = meter.lock();
  if (!alive) return;
  for (const auto& [sender, events] : alive->senders()) counts[{sender, stage}] += events;
}

void EdgeCounter::follow(const std::string& stage, const std::shared_ptr<const StageMeter>& meter) {
  if (!enabled_) return;
  const std::lock_guard lock(mutex_);
  followed_[meter.get()] = {stage, meter};
}

void EdgeCounter::conclude(const StageMeter* meter) {
  if (!enabled_) return;
  const std::lock_guard lock(mutex_);
  if (const auto entry = followed_.extract(meter)) entry.mapped().addTo(concluded_);
}

std::vector<api::StageGraphEdge> EdgeCounter::getEdges() const {
  const std::lock_guard lock(mutex_);
  Counts counts = concluded_;
  for (const auto& entry : followed_) entry.second.addTo(counts);
  std::vector<api::StageGraphEdge> edges;
  for (const auto& [ends, count] : counts) edges.push_back({ends.first, ends.second, count});
  return edges;
}

void EdgeCounter::dumpGraph() {
  if (!enabled_) return;
  if (!(std::ofstream(fileName_, std::ios::app) << toGraphviz(getEdges()) << std::flush)) {
    throw std::system_error(errno, std::generic_category(), "cannot write the graph file " + fileName_);
  }
}

}  // namespace seda::sandstorm::core
