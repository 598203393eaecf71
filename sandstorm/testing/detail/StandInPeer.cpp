#include <sandstorm/api/internal/ConfigValues.h>
#include <sandstorm/lib/http/detail/client/Wire.h>
#include <sandstorm/testing/StandIn.h>
#include <sandstorm/testing/detail/HttpDoubles.h>

#include <deque>

namespace seda::sandstorm::testing::detail {
namespace {

using lib::http::httpClientError;
using lib::http::detail::Attempt;

/// A handler may call a client from a thread of its own. It comes after a client's lock.
std::mutex peerMutex;

class PlayedCall final : public HttpCall {
 public:
  PlayedCall(Attempt& given, std::weak_ptr<lib::io::Endpoint> client,
             std::function<void(PlayedCall&)> onAnswer)
      : attempt(&given),
        request_(*given.request),
        client_(std::move(client)),
        onAnswer_(std::move(onAnswer)) {
    for (const auto& [name, value] : given.traceHeaders) request_.addHeader(name, value);
    given.wasSent = true;
  }

  [[nodiscard]] const lib::http::httpClientRequest& request() const override { return request_; }

  [[nodiscard]] bool isAwaited() const override {
    const std::lock_guard lock(peerMutex);
    return attempt != nullptr && !isAnswered_;
  }

  void respond(int code, std::string body, lib::http::httpHeaders headers) override {
    const auto retryAfter =
        lib::http::httpClientResponse(nullptr, code, headers, "").getHeader("Retry-After");
    answer([&](Attempt& over) {
      over.code = code;
      over.body = std::move(body);
      over.headers = std::move(headers);
      over.retryAfter = std::chrono::seconds(api::values::parseInt(retryAfter.value_or("")).value_or(0));
    });
  }

  void fail(httpClientError error) override {
    answer([&](Attempt& over) {
      using enum httpClientError;
      over.error = error;
      over.cause = "the test has failed it";
      over.wasSent = error != NoSuchHost && error != ConnectFailed && error != TlsFailed;
    });
  }

  Attempt* attempt;  ///< Null once the wire has given it back.

 private:
  void answer(const std::function<void(Attempt&)>& fill) {
    const auto client = client_.lock();
    if (!client) return;
    const lib::io::Guard guard(*client);
    const std::lock_guard lock(peerMutex);
    if (attempt == nullptr || std::exchange(isAnswered_, true)) return;
    fill(*attempt);
    onAnswer_(*this);
  }

  lib::http::httpClientRequest request_;
  const std::weak_ptr<lib::io::Endpoint> client_;
  const std::function<void(PlayedCall&)> onAnswer_;
  bool isAnswered_ = false;
};

class PlayedWire final : public lib::http::detail::Wire {
 public:
  PlayedWire(std::weak_ptr<lib::io::Endpoint> client, std::function<void(std::shared_ptr<HttpCall>)> onCall)
      : client_(std::move(client)), onCall_(std::move(onCall)) {}

  void start(Attempt& attempt) override {
    onCall_(calls_[&attempt] = std::make_shared<PlayedCall>(
                attempt, client_, [this](PlayedCall& call) { over_.push_back(call.attempt); }));
  }

  void abort(Attempt& attempt) noexcept override {
    const std::lock_guard lock(peerMutex);
    if (const auto entry = calls_.extract(&attempt)) entry.mapped()->attempt = nullptr;
  }

  std::vector<Attempt*> advance(bool /*isReadable*/) override {
    for (Attempt* attempt : over_) abort(*attempt);
    return std::exchange(over_, {});
  }

 private:
  const std::weak_ptr<lib::io::Endpoint> client_;
  const std::function<void(std::shared_ptr<HttpCall>)> onCall_;
  std::map<const Attempt*, std::shared_ptr<PlayedCall>> calls_;
  std::vector<Attempt*> over_;
};

class PlayedPeer final : public StandInPeer, public std::enable_shared_from_this<PlayedPeer> {
 public:
  void install(core::Host& host, std::shared_ptr<lib::io::TestClock> clock,
               std::function<void()> report) override {
    const auto standIn = host.service<lib::http::detail::WireStandIn>();
    if (standIn->hasClients) throw TestFailure("an httpClient has been made already; call httpPeer() first");
    standIn->clock = clock_ = std::move(clock);
    report_ = std::move(report);
    standIn->makeWire = [weak = weak_from_this()](std::weak_ptr<lib::io::Endpoint> client) {
      return std::make_unique<PlayedWire>(std::move(client), [weak](const std::shared_ptr<HttpCall>& call) {
        if (const auto self = weak.lock()) self->receive(call);
      });
    };
  }

  [[nodiscard]] std::size_t size() const override {
    const std::lock_guard lock(peerMutex);
    return calls_.size();
  }

  std::shared_ptr<HttpCall> take() override {
    const std::lock_guard lock(peerMutex);
    if (calls_.empty()) throw TestFailure("no httpClient has made a call that is yet to be taken");
    std::shared_ptr<HttpCall> call = std::move(calls_.front());
    calls_.pop_front();
    return call;
  }

  void answerWith(std::function<void(HttpCall&)> server) override {
    const std::lock_guard lock(peerMutex);
    server_ = server ? std::make_shared<decltype(server)>(std::move(server)) : nullptr;
  }

 private:
  void receive(const std::shared_ptr<HttpCall>& call) {
    const std::lock_guard lock(peerMutex);
    if (!server_) return calls_.push_back(call);
    clock_->callAt(clock_->now(), [server = server_, call, report = report_] {
      try {
        (*server)(*call);
      } catch (...) {
        report();
      }
    });
  }

  std::shared_ptr<lib::io::TestClock> clock_;
  std::function<void()> report_;
  std::shared_ptr<std::function<void(HttpCall&)>> server_;
  std::deque<std::shared_ptr<HttpCall>> calls_;
};

}  // namespace

std::shared_ptr<StandInPeer> StandInPeer::create() { return std::make_shared<PlayedPeer>(); }

}  // namespace seda::sandstorm::testing::detail
