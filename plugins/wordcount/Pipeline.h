// The events that flow Reader -> Splitter -> Counter -> Report, and what those stages share.
#pragma once

#include <sandstorm/api/api.h>
#include <sandstorm/core/core.h>

#include "WordTable.h"

namespace seda::sandstorm::wordcount {

/// Text that ends at the end of a word.
struct Chunk final : api::QueueElementIF {
  std::uint64_t number = 0;
  std::string text;
};

/// The counts of one chunk, or of the whole file.
struct Counts final : api::QueueElementIF {
  std::uint64_t chunk = 0;
  WordTable words;

  /// If the chunk has come from a broker, this keeps it unacknowledged until its counts are safe in turn.
  api::EventPtr source;
};

/// Chunks overtake each other in the splitter, so the end says how many there were.
struct EndOfFile final : api::QueueElementIF {
  explicit EndOfFile(std::uint64_t total) : chunks(total) {}
  std::uint64_t chunks;
};

/// A stage that sends to `next_handler`, and ends the run if it fails: a count with a gap would be wrong.
class PipelineStage : public api::EventHandlerIF {
 public:
  void init(api::ConfigDataIF& config) override {
    manager_ = &config.getManager();
    log_ = &config.getStage()->getLogger();
    if (const auto next = config.getString("next_handler")) next_ = manager_->getStage(*next)->getSink();
  }

  void handleEvent(api::EventPtr event) final {
    try {
      process(std::move(event));
    } catch (...) {
      manager_->shutdown(1);
      throw;
    }
  }

  std::string saveState() override {
    throw std::runtime_error("a count that is under way cannot be passed on");
  }

 protected:
  virtual void process(api::EventPtr event) = 0;

  void send(api::EventPtr event) {
    if (!next_) throw api::ConfigException("the initarg next_handler is required");
    if (next_->enqueue_lossy(std::move(event)))
      return;  // the runtime pauses this stage if the next is behind
    // Only a config that gives the next stage a queueThreshold leads here.
    // NOLINTNEXTLINE(bugprone-use-after-move): a refused event stays
    if (!next_->blocking_enqueue(std::move(event), -1))
      throw api::SinkClosedException("the next stage is closed");
  }

  [[nodiscard]] api::ManagerIF& manager() const { return *manager_; }
  [[nodiscard]] const api::LoggerIF& log() const { return *log_; }

 private:
  api::ManagerIF* manager_ = nullptr;
  const api::LoggerIF* log_ = nullptr;
  api::SinkPtr next_;
};

}  // namespace seda::sandstorm::wordcount
