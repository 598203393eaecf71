#include "DynamicHttp.h"

#include <mutex>

#include "PageList.h"

namespace haboob {
namespace {

using PageHandlerPtr = std::shared_ptr<http::httpRequestHandlerIF>;

/// A ClassLoader is for one thread at a time.
class PageLoader {
 public:
  explicit PageLoader(const api::SandstormConfigIF& config) : loader_(config) {}

  PageHandlerPtr create(const std::string& className) {
    const std::lock_guard lock(mutex_);
    return loader_.create<http::httpRequestHandlerIF>(className);
  }

 private:
  std::mutex mutex_;
  core::ClassLoader loader_;
};

/// The stage of one URL.
class PageStage final : public api::EventHandlerIF {
 public:
  PageStage(std::shared_ptr<PageLoader> loader, std::string className)
      : loader_(std::move(loader)), className_(std::move(className)) {}

  void init(api::ConfigDataIF& config) override {
    replier_ = Replier(config);
    try {
      idle_.push_back(loader_->create(className_));
    } catch (const api::ClassLoadException& error) {
      config.getStage()->getLogger().warn("this page will answer 500: ", error.what());
      missing_ = true;
    }
  }

  void handleEvent(api::EventPtr event) override {
    const auto* request = api::event_cast<http::httpRequest>(event);
    if (request == nullptr) throw api::UnknownEventException("a page got " + event->toString());
    if (missing_) return replier_.sendStatus(*request, 500, "This page is not installed.");
    try {
      PageHandlerPtr page = takePage();
      http::ResponsePtr response = page->handleRequest(*request);
      if (!response) throw api::EventHandlerException(className_ + " returned no response");
      replier_.send(*request, std::move(response));
      const std::lock_guard lock(mutex_);
      idle_.push_back(std::move(page));
    } catch (...) {
      replier_.sendStatus(*request, 500, "This page has failed.");
      throw;  // the cause is for the log, not for the client
    }
  }

 private:
  PageHandlerPtr takePage() {
    std::unique_lock lock(mutex_);
    if (idle_.empty()) {
      lock.unlock();
      return loader_->create(className_);
    }
    PageHandlerPtr page = std::move(idle_.back());
    idle_.pop_back();
    return page;
  }

  const std::shared_ptr<PageLoader> loader_;
  const std::string className_;
  Replier replier_;
  bool missing_ = false;
  std::mutex mutex_;
  std::vector<PageHandlerPtr> idle_;
};

void collectSettings(const api::SandstormConfigIF& config, const std::string& section,
                     const std::string& prefix, std::vector<std::string>& settings) {
  for (const std::string& name : config.getKeys(section + prefix)) {
    if (name == "initargs." || name == "class" || name == "library") continue;
    if (name.ends_with('.')) {
      collectSettings(config, section, prefix + name, settings);
    } else if (const auto value = config.getString(section + prefix + name)) {
      settings.push_back(prefix + name + "=" + *value);
    }
  }
}

/// What the config says of a stage, as initargs for another.
std::vector<std::string> settingsOf(const api::SandstormConfigIF& config, const std::string& stageName) {
  std::vector<std::string> settings;
  collectSettings(config, "stages." + stageName + ".", "", settings);
  for (const api::StageDescr& stage : config.getStages()) {
    for (const auto& [key, value] : stage.initargs) {
      if (stage.stageName == stageName && key.contains('.')) settings.push_back(key + "=" + value);
    }
  }
  return settings;
}

}  // namespace

void DynamicHttp::init(api::ConfigDataIF& config) {
  replier_ = Replier(config);
  api::ManagerIF& manager = config.getManager();
  const std::string& name = config.getStage()->getName();
  const std::vector<std::string> settings = settingsOf(manager.getConfig(), name);
  const auto loader = std::make_shared<PageLoader>(manager.getConfig());
  for (const auto& [url, className] :
       readPageList(manager.getConfig().resolvePath(config.requireString("configfile"))))
    pages_[url] =
        manager
            .createStage(name + " [" + url + "]", std::make_shared<PageStage>(loader, className), settings)
            ->getSink();
}

void DynamicHttp::handleEvent(api::EventPtr event) {
  const auto* request = api::event_cast<http::httpRequest>(event);
  if (request == nullptr) throw api::UnknownEventException("DynamicHttp got " + event->toString());
  api::SinkIF* page = sinkFor(request->getPath());
  if (page == nullptr) return replier_.sendStatus(*request, 404, "There is no such page.");
  replier_.forward(*page, std::move(event));
}

}  // namespace haboob

SANDSTORM_PLUGIN_CLASS(haboob::DynamicHttp, "seda.apps.Haboob.hdapi.DynamicHttp")
