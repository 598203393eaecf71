#pragma once

#include <sandstorm/api/SinkIF.h>
#include <sandstorm/lib/io/Reactor.h>

namespace seda::sandstorm::lib::aDisk::detail {

/// A runtime's threads for files: the stage "AFileTPTM", whose events are the files that have requests
/// waiting.
class DiskPool final : public core::Service {
 public:
  /// One file's turn. It returns whether there is more to do.
  using Job = std::function<bool()>;

  explicit DiskPool(core::Host& host);

  /// Runs `job` until it has no more to do. Once the stages have closed, as for a file that is written in a
  /// handler's destroy(), the calling thread does that.
  void run(Job job) const;

  [[nodiscard]] const std::shared_ptr<io::Reactor>& reactor() const { return reactor_; }

  /// The requests of all files that are not done.
  std::atomic<int> outstanding{0};

 private:
  const std::shared_ptr<io::Reactor> reactor_;
  api::SinkPtr sink_;
};

}  // namespace seda::sandstorm::lib::aDisk::detail
