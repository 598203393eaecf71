#include <sandstorm/api/api.h>
#include <sandstorm/lib/aDisk/detail/DiskPool.h>

namespace seda::sandstorm::lib::aDisk::detail {
namespace {

struct FileTurn final : api::QueueElementIF {
  explicit FileTurn(DiskPool::Job given) : job(std::move(given)) {}
  DiskPool::Job job;
};

/// As a signal, a turn is not subject to the admission control that a config sets for all stages.
void queueOrRun(const api::SinkPtr& sink, const std::shared_ptr<FileTurn>& turn) {
  if (sink && sink->enqueue_signal(turn)) return;
  while (turn->job()) {
  }
}

class FileTurnHandler final : public api::EventHandlerIF {
 public:
  void init(api::ConfigDataIF& config) override { sink_ = config.getStage()->getSink(); }

  void handleEvent(api::EventPtr event) override {
    const auto turn = std::dynamic_pointer_cast<FileTurn>(event);
    if (turn && turn->job()) queueOrRun(sink_, turn);
  }

 private:
  api::SinkPtr sink_;
};

std::vector<std::string> stageSettings(const api::SandstormConfigIF& config) {
  std::vector<std::string> settings = {"threadManager=TPSTM",
                                       "exclusionGroup=",
                                       "threadPool.allocation=preallocated",
                                       "threadPool.sizeController.autoMaxDetect=false",
                                       "rtController.enable=false",
                                       "batchController.enable=false",
                                       "batchController.minBatch=1",
                                       "batchController.maxBatch=1"};
  for (const std::string key : {"initialThreads", "minThreads", "maxThreads", "sizeController.enable",
                                "sizeController.delay", "sizeController.threshold"})
    settings.push_back("threadPool." + key + "=" + config.getString("global.aDisk.threadPool." + key, ""));
  return settings;
}

}  // namespace

DiskPool::DiskPool(core::Host& host) : reactor_(host.service<io::Reactor>()) {
  try {
    sink_ =
        host.createStage("AFileTPTM", std::make_shared<FileTurnHandler>(), stageSettings(host.getConfig()))
            ->getSink();
  } catch (const std::logic_error&) {
    return;  // the stages have closed
  }
  host.getProfiler().add("AFileTPTM outstanding reqs", [this] { return outstanding.load(); });
}

void DiskPool::run(Job job) const {
  const api::DetachedScope shared;  // a file's job serves all who wait for it
  queueOrRun(sink_, api::makeEvent<FileTurn>(std::move(job)));
}

}  // namespace seda::sandstorm::lib::aDisk::detail
