#include <netinet/tcp.h>
#include <sandstorm/lib/aSocket/detail/Listener.h>
#include <sandstorm/lib/io/Lease.h>

namespace seda::sandstorm::lib::aSocket::detail {
namespace {

/// After running out of descriptors or memory. The connection is still there, so trying again at once would
/// spin.
constexpr core::Millis kRest{50};

/// How often it looks whether its sink has closed, to free the port.
constexpr core::Millis kSinkCheck{1000};

/// A flood of connections is taken in this many at a time, between other work.
constexpr int kAcceptBatch = 16;

/// How long a stop waits for the handshake of a client that has been accepted.
constexpr core::Millis kHandshakeInStop{1000};

}  // namespace

struct Listener::Arrival {
  io::Descriptor socket;
  io::Address peer;
  api::SinkPtr sink;
  std::shared_ptr<void> seat;
  std::shared_ptr<void> unannounced;  ///< It also keeps the listener alive.
};

Listener::Listener(ListenOptions options)
    : Endpoint(options.reactor),
      sink_(std::move(options.sink)),
      options_(std::move(options)),
      maxConnections_(options_.maxConnections) {
  if (!sink_.held()) throw std::invalid_argument("a server socket needs a sink");
  io::checkedPort(options_.port);
}

void Listener::start(const std::shared_ptr<ATcpServerSocket>& face) {
  face_ = face;
  setOwner(face);
  io::Guard guard(*this);
  try {
    adopt(port_.open(SOCK_STREAM, options_.bindAddress.value_or(reactor_->settings().bindAddress),
                     options_.port));
    local_ = io::localAddressOf(descriptor());
    io::setOption(descriptor(), IPPROTO_TCP, TCP_DEFER_ACCEPT, options_.deferAccept ? 1 : 0);  // seconds
    outcome_ = api::makeEvent<ATcpListenSuccessEvent>(face);
  } catch (const std::system_error& error) {
    failure_ = error.what();
    reactor_->warn(*failure_);
    outcome_ = api::makeEvent<ATcpListenFailedEvent>(face, *failure_);
  }
  tellOutcome(guard);
}

void Listener::tellOutcome(io::Guard& guard) {
  if (outcome_ && port_.duty() == io::BoundPort::Duty::Serve)
    post(guard, sink_.held(), {std::move(outcome_)});
}

void Listener::setSink(api::SinkPtr sink) {
  if (!sink) throw std::invalid_argument("a server socket needs a sink");
  io::Guard guard(*this);
  sink_.letGo(guard);
  sink_ = io::HeldSink(std::move(sink));
}

void Listener::setSuspended(bool suspended) {
  const io::Guard guard(*this);
  suspended_ = suspended;
}

void Listener::setMaxConnections(int most) {
  const io::Guard guard(*this);
  maxConnections_ = most;
}

void Listener::close() {
  io::Guard guard(*this);
  // Nobody has heard of one that is still on trial.
  if (!port_.putsOffClosing()) stopListening(guard, !outcome_);
}

void Listener::stopListening(io::Guard& guard, bool tell) {
  guard.release(std::move(outcome_));
  port_.close();
  if (detach() && tell)
    post(guard, sink_.held(), {api::makeEvent<ATcpServerSocketClosedEvent>(face_.lock())});
}

bool Listener::mayAccept() const {
  return descriptor() >= 0 && port_.duty() == io::BoundPort::Duty::Serve && !suspended_ &&
         (maxConnections_ < 0 || connections_ < maxConnections_) &&
         (options_.adopt ? !isHeldBack() : !hasMailFor(sink_.held().get()));
}

void Listener::settle(io::Guard& guard) {
  tellOutcome(guard);
  if (reactor_->isStopping() || port_.duty() >= io::BoundPort::Duty::Yield) stopListening(guard, false);
  if (descriptor() < 0) return outcome_ ? void() : sink_.letGo(guard);
  if (port_.isHeld()) return wakeBy(guard.now() + io::BoundPort::kHoldCheck);
  const bool resting = guard.now() < restUntil_;
  wakeBy(resting ? restUntil_ : guard.now() + kSinkCheck);
  if (resting || accepting_ || !mayAccept()) return;
  // Waiting for the kernel's cue would put each batch of a crowd behind every connection that has input.
  moreMayWait_ ? wakeSoon() : await(io::Cue::Readable);
}

void Listener::count(Census& census) const {
  census.busy |= unannounced_ > 0 && core::RealClock::now() < lastAccept_ + kHandshakeInStop;
}

void Listener::onCue(io::Guard& guard, io::Cue cue) {
  if (cue == io::Cue::Alarm) {
    guard.later([this, sink = sink_.held()] {
      if (sink && sink->isClosed()) close();
    });
  } else if (!accepting_ && mayAccept()) {
    guard.later([this] { acceptSome(); });
    accepting_ = true;
  }
}

/// One at a time, because the sink may have room for no more.
void Listener::acceptSome() {
  for (int accepted = 1;; ++accepted) {
    io::Guard guard(*this);
    accepting_ = moreMayWait_ = false;  // also if this throws
    if (!mayAccept() || !acceptOne(guard)) return;
    moreMayWait_ = accepted == kAcceptBatch;
    if (moreMayWait_) return;
    accepting_ = true;
  }
}

/// Returns whether there may be another.
bool Listener::acceptOne(io::Guard& guard) {
  io::Address peer;
  socklen_t size = peer.size();
  io::Descriptor socket(accept4(descriptor(), peer.data(), &size, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (socket) {
    lastAccept_ = guard.now();
    const auto arrival = std::make_shared<Arrival>(Arrival{
        std::move(socket), peer, sink_.held(), countIn(guard, connections_), countIn(guard, unannounced_)});
    guard.later([this, arrival] { establish(*arrival); });
    return true;
  }
  const int error = errno;
  if (error == EAGAIN) {
    noteInputDrained();
  } else if (error == EINVAL || error == EBADF) {
    stopListening(guard, true);
  } else if (error != ECONNABORTED && error != EINTR && error != EPROTO) {
    reactor_->warn("cannot accept on port " + std::to_string(local_.port()) +
                   ", so clients wait: " + io::describeError(error));
    restUntil_ = guard.now() + kRest;
  }
  return false;
}

/// Adds 1 to `counter` for as long as the lease lasts, so that a failed allocation cannot leave it wrong.
std::shared_ptr<void> Listener::countIn(io::Guard& guard, int& counter) {
  std::shared_ptr<void> lease = io::makeLease([listener = self(), &counter] {
    const io::Guard locked(*listener);
    --counter;
  });
  ++counter;
  guard.release(lease);
  return lease;
}

void Listener::establish(Arrival& arrival) {
  options_.maker->establish(
      {.reactor = reactor_,
       .peer = arrival.peer,
       .clogThreshold = options_.clogThreshold,
       .server = face_.lock()},
      std::move(arrival.socket), std::move(arrival.seat),
      [this, sink = arrival.sink, unannounced = arrival.unannounced](
          const auto& connection, const std::string& error) { announce(connection, sink, error); });
}

void Listener::announce(const std::shared_ptr<ATcpConnection>& connection, const api::SinkPtr& sink,
                        const std::string& error) {
  if (!error.empty()) return reactor_->log().debug(connection->toString(), " was not accepted: ", error);
  if (options_.adopt) options_.adopt(connection, sink);
  if (options_.adopt && core::RoomWaiter::hasRoom(*sink)) return;
  io::Guard guard(*this);
  post(guard, sink, {.event = options_.adopt ? nullptr : connection, .isInput = true});
}

void Listener::onUndelivered(io::Guard& guard, const api::SinkIF& /*sink*/, const api::EventPtr& /*event*/,
                             bool /*sinkClosed*/) {
  stopListening(guard, false);
}

}  // namespace seda::sandstorm::lib::aSocket::detail
