// libcurl's multi interface, driven by the runtime's own event loop. Its sockets are in an epoll set, which
// that loop watches as one descriptor. So a client has no thread, and a request leaves on the thread that
// makes the call.
#include <sandstorm/lib/http/detail/client/CurlTransfer.h>
#include <sys/epoll.h>

#include <unordered_map>

namespace seda::sandstorm::lib::http::detail {
namespace {

constexpr int kMostSocketsAtOnce = 32;

/// Kept connections to all hosts together, as a multiple of those to one.
constexpr long kHostsKept = 16;

class CurlWire final : public Wire {
 public:
  explicit CurlWire(CurlSettings settings) : settings_(std::move(settings)) {
    if (!ownedSockets_) throw std::system_error(errno, std::generic_category(), "cannot make an epoll set");
    if (!multi_) throw std::bad_alloc();
    curl_multi_setopt(multi_.get(), CURLMOPT_SOCKETFUNCTION, &onSocket);
    curl_multi_setopt(multi_.get(), CURLMOPT_SOCKETDATA, this);
    curl_multi_setopt(multi_.get(), CURLMOPT_TIMERFUNCTION, &onTimer);
    curl_multi_setopt(multi_.get(), CURLMOPT_TIMERDATA, this);
    curl_multi_setopt(multi_.get(), CURLMOPT_MAXCONNECTS,
                      std::min<long>(kHostsKept * settings_.connectionsPerHost, INT_MAX));
  }

  io::Descriptor takeDescriptor() override { return std::move(ownedSockets_); }
  [[nodiscard]] core::TimePoint nextTimeout() const override { return timeout_; }

  void start(Attempt& attempt) override {
    if (spare_.empty()) spare_.emplace_back(settings_);
    spare_.front().prepare(attempt);
    const auto transfer = busyBy_[&attempt] = spare_.begin();
    busy_.splice(busy_.end(), spare_, transfer);
    if (curl_multi_add_handle(multi_.get(), transfer->handle()) == CURLM_OK) return;
    abort(attempt);
    throw std::bad_alloc();
  }

  void abort(Attempt& attempt) noexcept override {
    const auto entry = busyBy_.extract(&attempt);
    if (!entry) return;
    const auto transfer = entry.mapped();
    curl_multi_remove_handle(multi_.get(), transfer->handle());
    spare_.splice(spare_.begin(), busy_, transfer);
    if (std::ssize(spare_) > settings_.connectionsPerHost) spare_.pop_back();
  }

  std::vector<Attempt*> advance(bool isReadable) override {
    int unfinished = 0;
    std::array<epoll_event, kMostSocketsAtOnce> events;
    const int ready = isReadable ? epoll_wait(sockets_, events.data(), events.size(), 0) : 0;
    for (const epoll_event& event : std::span(events).first(std::max(ready, 0))) {
      const int what = ((event.events & (EPOLLIN | EPOLLHUP | EPOLLERR)) != 0 ? CURL_CSELECT_IN : 0) |
                       ((event.events & (EPOLLOUT | EPOLLERR)) != 0 ? CURL_CSELECT_OUT : 0);
      curl_multi_socket_action(multi_.get(), event.data.fd, what, &unfinished);
    }
    if (timeout_ == core::TimePoint() || (timeout_ != core::kNever && timeout_ <= core::RealClock::now())) {
      timeout_ = core::kNever;
      curl_multi_socket_action(multi_.get(), CURL_SOCKET_TIMEOUT, 0, &unfinished);
      // libcurl does not tell again of a timeout that has not changed.
      if (long millis = -1; timeout_ == core::kNever && curl_multi_timeout(multi_.get(), &millis) == CURLM_OK)
        onTimer(nullptr, millis, this);
    }
    std::vector<Attempt*> over;
    while (const CURLMsg* message = curl_multi_info_read(multi_.get(), &unfinished)) {
      over.push_back(&CurlTransfer::of(message->easy_handle).conclude(message->data.result));
      abort(*over.back());
    }
    return over;
  }

 private:
  using Transfers = std::list<CurlTransfer>;

  /// If the kernel has no room, the attempt ends by its timeout. Returning an error would end all of them.
  static int onSocket(CURL* /*transfer*/, curl_socket_t socket, int what, void* self,
                      void* isWatched) noexcept {
    const auto& wire = *static_cast<CurlWire*>(self);
    epoll_event event{
        .events = ((what & CURL_POLL_IN) != 0 ? EPOLLIN : 0U) | ((what & CURL_POLL_OUT) != 0 ? EPOLLOUT : 0U),
        .data = {.fd = socket}};
    const int change = what == CURL_POLL_REMOVE ? EPOLL_CTL_DEL
                       : isWatched != nullptr   ? EPOLL_CTL_MOD
                                                : EPOLL_CTL_ADD;
    if (epoll_ctl(wire.sockets_, change, socket, &event) != 0 && change == EPOLL_CTL_MOD)
      epoll_ctl(wire.sockets_, EPOLL_CTL_ADD, socket,
                &event);  // libcurl has closed it, and its number is in new use
    if (change == EPOLL_CTL_ADD) curl_multi_assign(wire.multi_.get(), socket, self);
    return 0;
  }

  static int onTimer(CURLM* /*multi*/, long millis, void* self) noexcept {
    static_cast<CurlWire*>(self)->timeout_ = millis < 0    ? core::kNever
                                             : millis == 0 ? core::TimePoint()
                                                           : core::RealClock::now() + core::Millis(millis);
    return 0;
  }

  const CurlSettings settings_;
  io::Descriptor ownedSockets_{epoll_create1(EPOLL_CLOEXEC)};
  const int sockets_ = ownedSockets_.get();
  core::TimePoint timeout_ = core::kNever;
  const std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi_{curl_multi_init(), curl_multi_cleanup};
  Transfers spare_;
  Transfers busy_;
  std::unordered_map<const Attempt*, Transfers::iterator> busyBy_;
};

}  // namespace

std::function<std::unique_ptr<Wire>()> curlWireMaker(const api::SandstormConfigIF& config,
                                                     const httpClient::Options& options) {
  // From libcurl 7.84 on, any thread may do this at any time.
  static const CURLcode kStarted = curl_global_init(CURL_GLOBAL_DEFAULT);
  if (kStarted != CURLE_OK)
    throw std::runtime_error(std::string("libcurl cannot start: ") + curl_easy_strerror(kStarted));
  return [settings = CurlSettings(config, options)] { return std::make_unique<CurlWire>(settings); };
}

}  // namespace seda::sandstorm::lib::http::detail
