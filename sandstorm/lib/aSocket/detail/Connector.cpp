#include <sandstorm/lib/aSocket/detail/Connector.h>

namespace seda::sandstorm::lib::aSocket::detail {

Connector::Connector(ConnectOptions options)
    : Endpoint(options.reactor), sink_(std::move(options.sink)), options_(std::move(options)) {
  if (!sink_.held()) throw std::invalid_argument("a client socket needs a sink");
  io::checkedPort(options_.port);
}

void Connector::start(const std::shared_ptr<ATcpClientSocket>& face) {
  face_ = face;
  resolving_ = std::shared_ptr<Endpoint>(face, this);
  setOwner(face);
  loop().resolve(options_.host, options_.port,
                 [connector = weak(*this)](std::vector<io::Address> addresses, const std::string& error) {
                   if (const auto alive = connector.lock()) alive->resolved(std::move(addresses), error);
                 });
}

void Connector::resolved(std::vector<io::Address> addresses, const std::string& error) {
  io::Guard guard(*this);
  if (!resolving_) return;
  guard.release(std::move(resolving_));
  addresses_ = std::move(addresses);
  tryNextAddress(guard, error);
}

void Connector::tryNextAddress(io::Guard& guard, std::string lastError) {
  detach();
  while (tried_ < addresses_.size()) {
    const io::Address& address = addresses_[tried_++];
    io::Descriptor socket = io::openSocket(address.family(), SOCK_STREAM);
    if (socket && (connect(socket.get(), address.data(), address.size()) == 0 || errno == EINPROGRESS)) {
      deadline_ = guard.now() + reactor_->settings().connectTimeout;
      return adopt(std::move(socket));
    }
    lastError = io::describeError(errno);
  }
  fail(guard, lastError);
}

void Connector::settle(io::Guard& guard) {
  if (reactor_->phase() == io::StopPhase::Stopped) {
    guard.release(std::move(resolving_));
    sink_.letGo(guard);
    detach();
  }
  if (descriptor() < 0) return;
  await(io::Cue::Writable);
  wakeBy(deadline_);
}

void Connector::onCue(io::Guard& guard, io::Cue /*cue*/) {
  if (descriptor() < 0) return;
  // Asking again tells how the attempt stands, so a cue that was meant for an earlier one does no harm.
  const io::Address peer = addresses_[tried_ - 1];
  const int error = connect(descriptor(), peer.data(), peer.size()) == 0 ? EISCONN : errno;
  if (error == EALREADY && guard.now() < deadline_) return;
  if (error != EISCONN)
    return tryNextAddress(guard, io::describeError(error == EALREADY ? ETIMEDOUT : error));
  guard.later([this, peer, socket = detach().release()] {
    const std::shared_ptr<Connector> connector(self(), this);
    options_.maker->establish(
        {.reactor = reactor_, .peer = peer, .clogThreshold = options_.clogThreshold, .client = face_.lock()},
        io::Descriptor(socket), nullptr, [connector](const auto& connection, const std::string& cause) {
          connector->announce(connection, cause);
        });
  });
}

void Connector::announce(const std::shared_ptr<ATcpConnection>& connection, const std::string& error) {
  io::Guard guard(*this);
  if (!error.empty()) return fail(guard, error);
  post(guard, sink_.get(guard), {connection, std::max(options_.clogTries, io::Parcel::kForEver)});
  sink_.letGo(guard);
}

void Connector::onUndelivered(io::Guard& guard, const api::SinkIF& /*sink*/, const api::EventPtr& /*event*/,
                              bool sinkClosed) {
  if (!sinkClosed) fail(guard, "the sink had no room for the connection");
}

void Connector::fail(io::Guard& guard, const std::string& cause) {
  const std::string message =
      "cannot connect to " + io::hostAndPort(options_.host, options_.port) + ": " + cause;
  post(guard, sink_.get(guard), {api::makeEvent<ATcpConnectFailedEvent>(face_.lock(), message)});
  sink_.letGo(guard);
}

}  // namespace seda::sandstorm::lib::aSocket::detail
