// The stages that answer with a made-up page, for experiments.
#include <ctime>

#include "Haboob.h"

namespace haboob {
namespace {

constexpr std::size_t kPageSize = 8192;

http::ResponsePtr paddedPage(std::string text) {
  text.resize(kPageSize - 1, ' ');
  return api::makeEvent<http::httpOKResponse>("text/plain; charset=utf-8", text + "\n");
}

double threadCpuMillis() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return 1e3 * static_cast<double>(time.tv_sec) + 1e-6 * static_cast<double>(time.tv_nsec);
}

const http::httpRequest& asRequest(const api::EventPtr& event) {
  const auto* request = api::event_cast<http::httpRequest>(event);
  if (request == nullptr)
    throw api::UnknownEventException("an httpRequest was expected, not " + event->toString());
  return *request;
}

}  // namespace

/// In the cache's place, it gives every URL the same page.
class StaticPage final : public api::EventHandlerIF {
 public:
  void init(api::ConfigDataIF& config) override { replier_ = Replier(config); }

  void handleEvent(api::EventPtr event) override {
    if (replier_.requireGet(asRequest(event))) replier_.send(asRequest(event), page_);
  }

 private:
  Replier replier_;
  const http::ResponsePtr page_ = paddedPage("This is Haboob's static page.");
};

/// Spends `cpuMillis` of CPU time on each request.
class Bottleneck final : public api::EventHandlerIF {
 public:
  void init(api::ConfigDataIF& config) override {
    replier_ = Replier(config);
    cpuMillis_ = config.getDouble("cpuMillis", 5);
    stage_ = config.getStage()->getWrapper().get();
  }

  void handleEvent(api::EventPtr event) override {
    if (!replier_.requireGet(asRequest(event))) return;
    for (const double end = threadCpuMillis() + cpuMillis_; threadCpuMillis() < end;) {
    }
    const auto controller = stage_->getResponseTimeController();
    replier_.send(asRequest(event),
                  paddedPage("BOTTLENECK: 90thRT " + std::to_string(stage_->getStats()->get90thRT()) +
                             " targetRT " + std::to_string(controller ? controller->getTarget() : 0) + "\n"));
  }

 private:
  Replier replier_;
  double cpuMillis_ = 0;
  api::StageWrapperIF* stage_ = nullptr;
};

/// A Bottleneck whose target is the initarg `targetResponseTime`.
class BottleneckDirectControl final : public api::EventHandlerIF {
 public:
  void init(api::ConfigDataIF& config) override {
    replier_ = Replier(config);
    work_ = config.getManager().createStage(
        config.getStage()->getName() + " work", std::make_shared<Bottleneck>(),
        {"cpuMillis=" + config.getString("cpuMillis", "5"), "rtController.enable=true",
         "rtController.targetResponseTime=" + config.getString("targetResponseTime", "1000")});
  }

  void destroy() override { work_->destroy(); }

  void handleEvent(api::EventPtr event) override {
    if (replier_.requireGet(asRequest(event))) replier_.forward(*work_->getSink(), std::move(event));
  }

 private:
  Replier replier_;
  api::StagePtr work_;
};

}  // namespace haboob

SANDSTORM_PLUGIN_CLASS(haboob::StaticPage, "seda.apps.Haboob.cache.StaticPage")
SANDSTORM_PLUGIN_CLASS(haboob::Bottleneck, "seda.apps.Haboob.bottleneck.Bottleneck")
SANDSTORM_PLUGIN_CLASS(haboob::BottleneckDirectControl, "seda.apps.Haboob.bottleneck.BottleneckDirectControl")
