// The stage that serves files. It never touches the disk itself: its miss stage does.
#include <mutex>

#include "DocumentRoot.h"
#include "PageStore.h"
#include "Statistics.h"
#include "Streamer.h"

namespace haboob {
namespace {

using namespace std::chrono_literals;

/// A page is checked against the disk in the background from the first age, and not served unchecked from the
/// second.
constexpr auto kRecheckAge = 500ms;
constexpr auto kStaleAge = 900ms;

constexpr int kMissThreads = 8;

/// Goes to the miss stage, and comes back with `found` set.
struct Lookup final : api::QueueElementIF {
  std::string name;
  PagePtr known;
  Clock::time_point began;
  DocumentRoot::Found found{.status = 500};
  std::vector<RequestPtr>
      waiters;  ///< They are here so that they outlast a swap. The cache's mutex guards them.
};

/// Lookups travel as signals: their requests have been admitted, and a refusal would strand those that wait.
class MissStage final : public api::EventHandlerIF {
 public:
  MissStage(DocumentRoot root, api::SinkPtr cache) : root_(std::move(root)), cache_(std::move(cache)) {}

  void handleEvent(api::EventPtr event) override {
    Lookup& lookup = *api::event_cast<Lookup>(event);
    lookup.began = Clock::now();
    try {
      lookup.found = root_.find(lookup.name, lookup.known);
    } catch (const std::exception& error) {
      lookup.found.trouble = error.what();
    }
    cache_->enqueue_signal(std::move(event));
  }

 private:
  const DocumentRoot root_;
  const api::SinkPtr cache_;
};

}  // namespace

/// Its stage may have any number of threads.
class PageCache : public api::EventHandlerIF, public CacheStatistics {
 public:
  void init(api::ConfigDataIF& config) override {
    api::ManagerIF& manager = config.getManager();
    replier_ = Replier(config);
    const std::filesystem::path root = manager.getConfig().resolvePath(config.requireString("rootDir"));
    std::error_code ignored;
    if (!is_directory(root, ignored)) rejectInitarg(config, "rootDir", "which is not a directory");
    defaultUrl_ = config.requireString("defaultURL");
    if (defaultUrl_.empty() || normalise("/" + defaultUrl_) != "/" + defaultUrl_)
      rejectInitarg(config, "defaultURL", "but must be a file's name, such as index.html");
    const bool servesDotFiles = config.getBoolean("serveDotFiles");
    if (!servesDotFiles && isHidden("/" + defaultUrl_))
      rejectInitarg(config, "defaultURL", "which needs serveDotFiles");
    const std::int64_t capacity = readCapacity(config);
    store_ = PageStore(capacity);

    const DocumentRoot documents(absolute(root), largestHeld(capacity), servesDotFiles);
    missStage_ = manager.createStage("PageCacheSized missStage",
                                     std::make_shared<MissStage>(documents, config.getStage()->getSink()),
                                     helperSettings(kMissThreads));
    miss_ = missStage_->getSink();
    manager.createStage("PageCacheSized streamStage", streamer_, helperSettings(1));
  }

  /// After a swap, the next handler has helpers of its own.
  void destroy() override {
    missStage_->destroy();
    streamer_->retire();
  }

  void handleEvent(api::EventPtr event) override {
    if (const auto* request = api::event_cast<http::httpRequest>(event)) return serve(*request);
    if (auto* lookup = api::event_cast<Lookup>(event)) return finish(*lookup);
    throw api::UnknownEventException("the cache got " + event->toString());
  }

 protected:
  [[nodiscard]] virtual std::int64_t readCapacity(const api::ConfigDataIF& config) const {
    const std::int64_t kilobytes = readLimit(config, "maxCacheSize", 0);
    return kilobytes < 0 ? INT64_MAX / 2 : 1024 * kilobytes;
  }

  /// A large file would push many small ones out, and gains least from being held.
  [[nodiscard]] virtual std::int64_t largestHeld(std::int64_t capacity) const {
    return std::clamp<std::int64_t>(capacity / 512, 128 << 10, 1 << 20);
  }

 private:
  void serve(const http::httpRequest& request) {
    if (!replier_.requireGet(request)) return;
    std::optional<std::string> name = normalise(request.getPath());
    if (!name) return replier_.sendStatus(request, 404, "There is no such page.");
    if (name->ends_with('/')) *name += defaultUrl_;

    std::unique_lock lock(mutex_);
    const PageStore::Entry* entry = store_.find(*name);
    const Clock::duration age =
        entry != nullptr ? request.timestamp - entry->checkedAt : Clock::duration::max();
    ++(entry != nullptr ? hits : misses);
    const PagePtr page = entry != nullptr ? entry->page : nullptr;
    const std::shared_ptr<Lookup> refused =
        age >= kRecheckAge ? lookUp(*name, page, age >= kStaleAge ? &request : nullptr) : nullptr;
    lock.unlock();
    if (age < kStaleAge) sendPage(request, *page);
    if (refused) finish(*refused);
  }

  /// Needs the mutex. Returns the lookup if the miss stage has closed.
  std::shared_ptr<Lookup> lookUp(const std::string& name, const PagePtr& known,
                                 const http::httpRequest* waiter) {
    std::shared_ptr<Lookup> refused;
    if (!lookups_.contains(name)) {
      // It is listed only once it is under way, or an exception would leave later requests waiting for good.
      const auto lookup = api::makeEvent<Lookup>();
      lookup->name = name;
      lookup->known = known;
      const api::RequestScope scope(waiter != nullptr ? api::RequestContext::current()
                                                      : api::RequestContext());
      if (!miss_->enqueue_signal(lookup)) refused = lookup;
      lookups_[name] = lookup;
    }
    if (waiter != nullptr) lookups_[name]->waiters.push_back(waiter->shared_from_this());
    return refused;
  }

  void finish(Lookup& lookup) {
    std::unique_lock lock(mutex_);
    const std::vector<RequestPtr> waiters = std::move(lookup.waiters);
    if (const auto own = lookups_.find(lookup.name); own != lookups_.end() && own->second.get() == &lookup)
      lookups_.erase(own);
    const PagePtr& page = lookup.found.page;
    if (page && page != lookup.known) ++fileReads;
    if (page && page->bytes) {
      store_.put({lookup.name, page, lookup.began});
    } else {
      store_.erase(lookup.name);
    }
    files = store_.files();
    bytes = store_.bytes();
    lock.unlock();

    for (const RequestPtr& request : waiters) {
      if (page) {
        sendPage(*request, *page);
      } else {
        sendFailure(*request, lookup);
      }
    }
    if (!lookup.found.trouble.empty()) throw api::EventHandlerException(lookup.found.trouble);
  }

  void sendFailure(const http::httpRequest& request, const Lookup& lookup) const {
    const int status = lookup.found.status;
    if (status == 301 && normalise(request.getPath()) == lookup.name) {
      const std::string query(request.getQueryString());
      replier_.send(request,
                    api::makeEvent<http::httpRedirectResponse>(
                        request, http::encodePath(lookup.name) + "/" + (query.empty() ? "" : "?" + query)));
    } else if (status == 301 || status == 404) {
      replier_.sendStatus(request, 404, "There is no such page.");
    } else {
      replier_.sendStatus(request, status, "The page cannot be read.");
    }
  }

  void sendPage(const http::httpRequest& request, const Page& page) const {
    const Selection selection = select(request, page.version.size, page.etag, page.lastModified);
    if (selection.status == 200 && page.whole) {
      replier_.send(request, page.whole);
    } else if (selection.status >= 400) {
      const auto response = api::makeEvent<http::httpStatusResponse>(selection.status, request,
                                                                     "The page is not as asked for.");
      if (selection.status == 416)
        response->addHeader("Content-Range", "bytes */" + std::to_string(page.version.size));
      replier_.send(request, response);
    } else if (selection.length == 0 || request.getRequest() == http::httpRequest::REQUEST_HEAD) {
      replier_.send(request, page.makeResponse(selection, nullptr));
    } else if (page.bytes) {
      replier_.send(request,
                    page.makeResponse(selection, api::makeEvent<core::BufferElement>(
                                                     *page.bytes, selection.start, selection.length)));
    } else {
      streamer_->begin(request.shared_from_this(), page, selection);
    }
  }

  Replier replier_;
  std::string defaultUrl_;
  api::StagePtr missStage_;
  api::SinkPtr miss_;
  const std::shared_ptr<Streamer> streamer_ = std::make_shared<Streamer>();

  std::mutex mutex_;
  PageStore store_;
  std::unordered_map<std::string, std::shared_ptr<Lookup>> lookups_;  ///< Those under way.
};

/// Its size may also be given as it was in Java.
class BufferCache final : public PageCache {
  [[nodiscard]] std::int64_t readCapacity(const api::ConfigDataIF& config) const override {
    const std::int64_t buffers = readLimit(config, "numBuffers", 0);
    const std::int64_t each = readLimit(config, "bufferSize");
    return std::min(PageCache::readCapacity(config), buffers < 0 || each < 0 ? INT64_MAX : buffers * each);
  }
};

/// No cache: every file is streamed through aDisk.
class AFileRead final : public PageCache {
  [[nodiscard]] std::int64_t largestHeld(std::int64_t /*capacity*/) const override { return -1; }
};

}  // namespace haboob

SANDSTORM_PLUGIN_CLASS(haboob::PageCache, "seda.apps.Haboob.cache.PageCacheSized")
SANDSTORM_PLUGIN_CLASS(haboob::PageCache, "seda.apps.Haboob.cache.PageCache")
SANDSTORM_PLUGIN_CLASS(haboob::BufferCache, "seda.apps.Haboob.cache.BufferCache")
SANDSTORM_PLUGIN_CLASS(haboob::AFileRead, "seda.apps.Haboob.cache.AFileRead")
