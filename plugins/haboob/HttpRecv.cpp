#include <deque>
#include <format>
#include <mutex>
#include <sstream>

#include "DynamicHttp.h"
#include "LiveViewLink.h"
#include "Statistics.h"

namespace haboob {

/// Listens, and sends each request to the stage that its URL belongs to. Its stage may have any number of
/// threads.
class HttpRecv final : public api::EventHandlerIF {
 public:
  void init(api::ConfigDataIF& config) override {
    manager_ = &config.getManager();
    log_ = &config.getStage()->getLogger();
    self_ = config.getStage()->getSink();
    replier_ = Replier(config);
    cache_ = manager_->getStage(kCacheStage)->getSink();
    dynamic_ = findHandler<DynamicHttp>(*manager_, kDynamicStage);
    specialUrl_ = config.requireString("specialURL");
    if (!specialUrl_.starts_with('/')) rejectInitarg(config, "specialURL", "but must begin with a slash");
    bottleneckUrl_ = config.getString("bottleneckURL", "");
    if (!bottleneckUrl_.empty() && findHandler<api::EventHandlerIF>(*manager_, kBottleneckStage))
      bottleneck_ = manager_->getStage(kBottleneckStage)->getSink();
    vacancies_ = readLimit(config, "maxSimultaneousRequests");
    limited_ = vacancies_ > 0;
    if (const auto name = config.getString("serverName"))
      http::httpResponse::setDefaultHeader("Server: " + *name);

    if (config.getInt("httpPort") == -1 && config.getInt("httpSecurePort") == -1)
      throw api::ConfigException("the initarg httpPort or httpSecurePort is needed");
    listen<http::httpServer>(config, "httpPort", "http");
    listen<http::httpSecureServer>(config, "httpSecurePort", "https");
    manager_->getSignalMgr().registerSignal(api::StagesInitializedSignal(), self_);
  }

  void handleEvent(api::EventPtr event) override {
    if (auto* request = api::event_cast<http::httpRequest>(event)) {
      ++statistics_.requests;
      if (!ready_) {
        const std::lock_guard lock(mutex_);
        if (!ready_) return early_.push_back(std::move(event));
      }
      route(*request, std::move(event));
    } else if (api::event_cast<http::httpConnection>(event) != nullptr) {
      ++statistics_.connections;
      ++statistics_.openConnections;
    } else if (api::event_cast<Vacancy>(event) != nullptr) {
      const std::lock_guard lock(mutex_);
      ++vacancies_;
      admitWaiting();
    } else if (api::event_cast<api::SinkClosedEvent>(event) != nullptr) {
      --statistics_.openConnections;
    } else if (api::event_cast<api::StagesInitializedSignal>(event) != nullptr) {
      std::unique_lock lock(mutex_);
      ready_ = true;
      lock.unlock();
      for (const api::EventPtr& early : std::exchange(early_, {}))
        route(*api::event_cast<http::httpRequest>(early), early);
    }
  }

  std::string saveState() override {
    if (limited_) throw std::runtime_error("the places under maxSimultaneousRequests cannot be passed on");
    if (!ready_) throw std::runtime_error("Haboob is still starting");
    return std::format("{} {} {}", statistics_.requests.load(), statistics_.connections.load(),
                       statistics_.openConnections.load());
  }

  void restoreState(std::string_view state) override {
    ready_ = true;
    std::istringstream numbers{std::string(state)};
    for (Counter* counter : {&statistics_.requests, &statistics_.connections, &statistics_.openConnections}) {
      if (std::int64_t value = 0; numbers >> value) *counter = value;
    }
  }

  void destroy() override {
    for (const auto& server : servers_) server->getServerSocket()->close();
  }

 private:
  /// A request that counted towards maxSimultaneousRequests is done with.
  struct Vacancy final : api::QueueElementIF {};

  template <class Server>
  void listen(const api::ConfigDataIF& config, const std::string& key, const std::string& scheme) {
    const int port = config.getInt(key);
    if (port == -1) return;
    if (port < 0 || port > 65535) rejectInitarg(config, key, "but must be from 0 to 65535");
    // Under a limit, clients are let in as they have come, whether or not they have spoken.
    const int most = readLimit(config, "maxConnections");
    servers_.push_back(
        Server::create(*manager_, self_, {.port = port, .maxConnections = most, .deferAccept = most < 0}));
    const auto& socket = *servers_.back()->getServerSocket();
    if (const auto failure = socket.getFailure()) throw std::runtime_error(*failure);
    const std::string address = socket.getLocalAddress();
    const bool everywhere = address == "::" || address == "0.0.0.0";
    log_->info("Haboob serves ", scheme, "://",
               everywhere              ? "localhost"
               : address.contains(':') ? "[" + address + "]"
                                       : address,
               ":", socket.getLocalPort(), "/", everywhere ? " on every interface" : "");
  }

  void route(const http::httpRequest& request, api::EventPtr event) {
    const std::string& path = request.getPath();
    if (path.starts_with(specialUrl_)) {
      if (replier_.requireGet(request)) sendStatistics(request);
    } else if (bottleneck_ && path.starts_with(bottleneckUrl_)) {
      replier_.forward(*bottleneck_, std::move(event));
    } else if (api::SinkIF* page = dynamic_ ? dynamic_->sinkFor(path) : nullptr) {
      replier_.forward(*page, std::move(event));
    } else if (limited_) {
      const std::lock_guard lock(mutex_);
      waiting_.push_back(std::move(event));
      admitWaiting();
    } else {
      replier_.forward(*cache_, std::move(event));
    }
  }

  /// Needs the mutex. However a request ends, its tag goes with it, and gives the place back.
  void admitWaiting() {
    for (; vacancies_ > 0 && !waiting_.empty(); waiting_.pop_front()) {
      --vacancies_;
      api::event_cast<http::httpRequest>(waiting_.front())->userTag = std::shared_ptr<void>(
          nullptr, [self = self_](void*) { self->enqueue_signal(api::makeEvent<Vacancy>()); });
      replier_.forward(*cache_, std::move(waiting_.front()));
    }
  }

  void sendStatistics(const http::httpRequest& request) {
    if (request.getQuery("live"))
      return replier_.send(request, leadToLiveView(manager_->getConfig(), request));
    std::string notice;
    if (request.getQuery("graph")) {
      const bool recorded = manager_->getConfig().getBoolean("global.profile.graph");
      manager_->getProfiler().getGraphProfiler().dumpGraph();
      notice = recorded ? "The stage graph has been written." : "The stage graph needs global.profile.graph.";
    }
    const auto response = api::makeEvent<http::httpOKResponse>(
        "text/html; charset=utf-8",
        statisticsPage(statistics_, findHandler<SendStatistics>(*manager_, kSendStage).get(),
                       findHandler<CacheStatistics>(*manager_, kCacheStage).get(), notice));
    response->setHeader("Cache-Control", "no-store");
    replier_.send(request, response);
  }

  api::ManagerIF* manager_ = nullptr;
  api::LoggerIF* log_ = nullptr;
  api::SinkPtr self_;
  Replier replier_;
  api::SinkPtr cache_;
  api::SinkPtr bottleneck_;
  std::shared_ptr<const DynamicHttp> dynamic_;
  std::string specialUrl_;
  std::string bottleneckUrl_;
  std::vector<std::shared_ptr<http::httpServer>> servers_;
  RecvStatistics statistics_;

  bool limited_ = false;
  std::atomic<bool> ready_{false};  ///< Until every stage has started, the dynamic pages are not known.

  std::mutex mutex_;
  std::vector<api::EventPtr> early_;
  int vacancies_ = 0;
  std::deque<api::EventPtr> waiting_;
};

}  // namespace haboob

SANDSTORM_PLUGIN_CLASS(haboob::HttpRecv, "seda.apps.Haboob.http.HttpRecv")
