#pragma once

#include <sandstorm/api/SandstormConfigIF.h>
#include <sandstorm/core/util/Clock.h>

namespace seda::sandstorm::core {

/// The runtime's keys as they apply to one stage. From strongest to weakest they come from an initarg of the
/// same name, the stage's section, and the global section. Every value read has been checked.
class StageKeys final : public api::ConfigReaderIF {
 public:
  /// A configured stage's initargs count only if their names hold a dot: `queueThreshold` in <initargs> is
  /// the handler's own business. Throws ConfigException for a malformed initarg.
  StageKeys(const api::SandstormConfigIF& config, const api::StageDescr& stage, bool configured);

  using ConfigReaderIF::getString;
  [[nodiscard]] std::optional<std::string> getString(std::string_view key) const override;

  /// For a count of threads, where a stage's value below 1 means the global one.
  [[nodiscard]] int getThreadCount(std::string_view key) const;

 private:
  const api::SandstormConfigIF& config_;
  std::map<std::string, std::string, std::less<>> own_;
};

struct StageSettings {
  StageSettings(const api::SandstormConfigIF& config, const StageKeys& keys, bool singleThreaded);

  bool sharedPool;
  int queueThreshold;
  int minThreads;
  int maxThreads;
  int initialThreads;  ///< Between the other two.
  Millis idleTime;
  Millis blockTime;
  std::size_t maxBatch;
  bool crashOnException;
};

}  // namespace seda::sandstorm::core
