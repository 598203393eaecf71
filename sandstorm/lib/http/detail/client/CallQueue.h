#pragma once

#include <sandstorm/lib/http/detail/client/Wire.h>

#include <boost/intrusive/list.hpp>
#include <boost/intrusive/set.hpp>
#include <map>
#include <unordered_map>

namespace seda::sandstorm::lib::http::detail {

/// The working part of an httpClient: it decides when each call is tried, and when it is over.
///
///   Waiting for a connection -> On the wire -> Resting before a retry -> Waiting ...
///
/// A call whose sink has no room for earlier results is Parked instead of sent, so that results cannot pile
/// up.
class CallQueue final : public io::Endpoint {
 public:
  static std::shared_ptr<CallQueue> create(core::Host& host, const httpClient::Options& options);
  CallQueue(std::shared_ptr<io::Reactor> reactor, httpClient::Options options);

  /// If it `isAwaited`, the sink is a CompletionQueue's. Its stage needs no pause, since coroutines are
  /// bounded.
  void add(httpClientRequestPtr request, api::SinkPtr compQ, bool isAwaited);

  /// Null stands for any.
  int cancel(const httpClientRequest* request, const api::SinkIF* compQ = nullptr);

  void closeWhenDone();

 private:
  struct Origin;

  struct Call : Attempt, boost::intrusive::list_base_hook<>, boost::intrusive::set_base_hook<> {
    enum class State { Waiting, Parked, OnWire, Resting };

    bool operator<(const Call& other) const { return due < other.due; }

    api::SinkPtr compQ;
    api::RequestContext context;
    Origin* origin = nullptr;
    State state = State::Resting;
    core::TimePoint due;  ///< When its state ends at the latest.
    core::TimePoint deadline;
    bool isAwaited = false;
    bool isRequestsDeadline = false;
    bool mayHaveArrived = false;  ///< In any attempt.
    int attempts = 0;
    std::uint64_t number = 0;
  };

  /// A scheme, a host and a port.
  struct Origin
      : boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
    int calls = 0;
    int onWire = 0;
    boost::intrusive::list<Call> waiting;
  };

  void onCue(io::Guard& guard, io::Cue cue) override;
  void settle(io::Guard& guard) override;
  void count(Census& census) const override;

  void enter(Call& call, Call::State state, core::TimePoint due);
  void rest(Call& call);
  void unpark();
  void startCalls(io::Guard& guard, core::TimePoint now);
  void onDue(io::Guard& guard, Call& call, core::TimePoint now);
  void onAttemptOver(io::Guard& guard, Call& call, core::TimePoint now);
  [[nodiscard]] std::optional<core::Nanos> retryDelay(const Call& call) const;
  void fail(io::Guard& guard, Call& call, httpClientError error, const std::string& cause);
  void finish(io::Guard& guard, Call& call, api::EventPtr result);
  int cancel(io::Guard& guard, const httpClientRequest* request, const api::SinkIF* compQ, const char* cause);

  const httpClient::Options options_;
  std::function<std::unique_ptr<Wire>()> makeWire_;
  std::unique_ptr<Wire> wire_;  ///< Null while the client is closed and has no call.
  std::map<std::pair<const httpClientRequest*, std::uint64_t>, Call> calls_;  ///< By request and number.
  std::uint64_t lastNumber_ = 0;
  boost::intrusive::multiset<Call> byDue_;
  std::unordered_map<std::string, Origin> origins_;

  /// Those that may have both a waiting call and a free connection.
  boost::intrusive::list<Origin, boost::intrusive::constant_time_size<false>> mayStart_;

  std::map<const api::SinkIF*, boost::intrusive::list<Call>> parked_;
  std::shared_ptr<void> keptByCalls_;
  std::size_t backlog_ = 0;  ///< The weight of the calls.
  bool isReadable_ = false;
  bool isClosed_ = false;
};

}  // namespace seda::sandstorm::lib::http::detail
