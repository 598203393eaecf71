#include <sandstorm/lib/aSocket/detail/Datagrams.h>
#include <sandstorm/lib/io/Lease.h>

namespace seda::sandstorm::lib::aSocket::detail {
namespace {

constexpr int kReadBatch = 16;

}  // namespace

Datagrams::Datagrams(std::shared_ptr<io::Reactor> reactor, const std::string& host, int port,
                     api::SinkPtr compQ, int maxPacketSize, int clogThreshold)
    : Channel(std::move(reactor), clogThreshold),

      compQ_(std::move(compQ)),
      maxPacketSize_(std::min(maxPacketSize, AUdpSocket::DEFAULT_MAX_PACKETSIZE)) {
  io::Descriptor socket = port_.open(SOCK_DGRAM, host, port);
  local_ = io::localAddressOf(socket.get());
  io::setOption(socket.get(), SOL_SOCKET, SO_BROADCAST, 1);
  io::setOption(socket.get(), SOL_SOCKET, SO_RCVBUF, 4 << 20);  // or the most that the system allows
  adopt(std::move(socket));
}

std::shared_ptr<AUdpSocket> Datagrams::socket() const {
  return std::dynamic_pointer_cast<AUdpSocket>(face());
}

io::Write Datagrams::prepare(const api::EventPtr& event) const {
  io::Write write = Channel::prepare(event);
  if (const auto* packet = api::event_cast<AUdpPacket>(event)) {
    if (packet->port > 0 && packet->port <= 65535)
      write.to = io::Address::parse(packet->address, packet->port);
    if (!write.to) {
      throw api::BadQueueElementException("an AUdpPacket needs a numeric address and a port, not " +
                                              io::hostAndPort(packet->address, packet->port),
                                          event);
    }
    write.to = write.to->forFamily(local_.family());
  }
  return write;
}

void Datagrams::startReader(api::SinkPtr sink, int clogTries) {
  const io::Guard guard(*this);
  if (!sink || !reader_.is(nullptr))
    throw std::invalid_argument("startReader needs a sink, and may be called only once");
  reader_ = io::HeldSink(std::move(sink));
  clogTries_ = std::max(clogTries, io::Parcel::kForEver);
}

std::optional<io::Address> Datagrams::peer() {
  const io::Guard guard(*this);
  return peer_;
}

std::shared_ptr<Datagrams::PeerChange> Datagrams::queuePeerChange(PeerChange change) {
  auto queued = std::make_shared<PeerChange>(std::move(change));
  io::Guard guard(*this);
  if (isClosed()) throw api::SinkClosedException("the socket is closed");
  peerChanges_.push_back(queued);
  append(guard, {io::Write{.kind = io::Write::Kind::Connect}});
  return queued;
}

void Datagrams::disconnect() { queuePeerChange({.known = true}); }

void Datagrams::connect(const std::string& host, int port) {
  const auto change = queuePeerChange({.error = "cannot connect to " + io::hostAndPort(host, port) + ": "});
  loop().resolve(host, port, [change, self = weak(*this)](const auto& addresses, const std::string& error) {
    if (const auto alive = self.lock()) alive->resolved(*change, addresses, error);
  });
}

void Datagrams::resolved(PeerChange& change, const std::vector<io::Address>& addresses,
                         const std::string& error) {
  io::Guard guard(*this);
  // UDP cannot try them in turn. A server that has both kinds of address is likelier to listen on IPv4.
  for (const io::Address& address : addresses) {
    const io::Address usable = address.forFamily(local_.family());
    if (usable.family() != local_.family()) continue;
    if (!change.peer || address.family() == AF_INET) change.peer = usable;
    if (address.family() == AF_INET) break;
  }
  change.known = true;
  change.error = change.peer ? "" : change.error + (error.empty() ? io::describeError(EAFNOSUPPORT) : error);
  transmit(guard);
}

/// Returns false if the name has yet to be found.
bool Datagrams::changePeer(io::Guard& guard) {
  const PeerChange& change = *peerChanges_.front();
  if (!change.known) return false;
  peer_ = change.peer;
  if (peer_) {
    post(guard, compQ_.held(), {api::makeEvent<AUdpConnectEvent>(socket())});
  } else if (change.error.empty()) {
    post(guard, compQ_.held(), {api::makeEvent<AUdpDisconnectEvent>(socket())});
  } else {
    post(guard, compQ_.held(), {api::makeEvent<AUdpConnectFailedEvent>(socket(), change.error)});
  }
  peerChanges_.pop_front();
  return true;
}

/// Returns false if the socket has no room.
bool Datagrams::sendFront(io::Guard& guard) {
  const io::Write& write = writes_.front();
  const std::optional<io::Address>& to = write.to ? write.to : peer_;
  if (to && sendto(descriptor(), write.bytes.data(), write.bytes.size(), 0, to->data(), to->size()) >= 0) {
    finishFront(guard);
    return true;
  }
  const int error = to ? errno : EDESTADDRREQ;
  if (error == EAGAIN || error == EINTR) return false;
  reactor_->warn("a datagram could not be sent" +
                 (to ? " to " + io::hostAndPort(to->host(), to->port()) : "") + ": " +
                 io::describeError(error));
  failFront(guard);
  return true;
}

void Datagrams::transmit(io::Guard& guard) {
  while (hasOutput()) {
    const io::Write::Kind kind = writes_.front().kind;
    if (kind == io::Write::Kind::Data) {
      if (!sendFront(guard)) return await(io::Cue::Writable);
    } else if (kind != io::Write::Kind::Connect || changePeer(guard)) {
      finishFront(guard);
    } else {
      return;
    }
  }
}

void Datagrams::shutDown(io::Guard& guard) {
  markClosed();
  port_.close();
  detach();
  endLease(guard);
}

bool Datagrams::wantsInput() const {
  return reader_.held() && !isClosed() && port_.duty() == io::BoundPort::Duty::Serve &&
         !hasMailFor(reader_.held().get()) && !reactor_->isStopping();
}

void Datagrams::settle(io::Guard& guard) {
  if (reactor_->phase() == io::StopPhase::Stopped) {
    discardWrites(guard);
    shutDown(guard);
  }
  // One that yields can still send, since packets that wait in the queue may be answered through it.
  if (port_.duty() >= io::BoundPort::Duty::Yield) reader_.letGo(guard);
  if (port_.duty() == io::BoundPort::Duty::Vanish && !isClosed()) closeAfterWrites(guard, nullptr);
  if (descriptor() < 0) {
    compQ_.letGo(guard);
    reader_.letGo(guard);
  }
  if (!hasOutput() && (!reader_.held() || isClosed())) {
    guard.release(std::move(inUse_));
  } else if (!inUse_) {
    inUse_ = socket();
  }
  if (descriptor() >= 0 && port_.isHeld()) return wakeBy(guard.now() + io::BoundPort::kHoldCheck);
  if (wantsInput() && !isPaced(guard)) await(io::Cue::Readable);
}

void Datagrams::onCue(io::Guard& guard, io::Cue cue) {
  if (cue == io::Cue::Writable) transmit(guard);
  if (cue != io::Cue::Readable) return;
  // One at a time, because the sink may have room for no more.
  guard.later([this] {
    for (int read = 0; read < kReadBatch; ++read) {
      io::Guard next(*this);
      if (!wantsInput() || (read > 0 && isRateControlled()) || !mayRead(next) || !receive(next)) break;
    }
  });
}

/// Returns whether there may be another.
bool Datagrams::receive(io::Guard& guard) {
  std::array<std::uint8_t, AUdpSocket::DEFAULT_MAX_PACKETSIZE> room;
  const std::span<std::uint8_t> scratch = std::span(room).first(maxPacketSize_);
  io::Address from;
  socklen_t fromSize = from.size();
  const ssize_t count =
      recvfrom(descriptor(), scratch.data(), scratch.size(), MSG_TRUNC, from.data(), &fromSize);
  if (count < 0) return false;
  AUdpInPacket::Origin origin{inUse_, from.host(), from.port(), count > std::ssize(scratch)};
  if (peer_ && (origin.port != peer_->port() || origin.address != peer_->host())) return true;
  if (origin.truncated)
    reactor_->warn("a datagram of " + std::to_string(count) + " bytes was cut to its socket's maxPacketSize");
  auto buffer =
      api::makeEvent<core::BufferElement>(io::asText(scratch.first(std::min(count, std::ssize(scratch)))));
  post(guard, reader_.held(),
       {.event =
            api::makeEvent<AUdpInPacket>(std::move(origin), std::move(buffer), sequenceNumber_++, lease()),
        .retries = clogTries_,
        .isInput = true,
        .limit = reactor_->settings().maxQueuedPackets,
        .isWork = true});
  return true;
}

void Datagrams::onUndelivered(io::Guard& guard, const api::SinkIF& sink, const api::EventPtr& /*event*/,
                              bool sinkClosed) {
  if (!reader_.is(&sink)) return;
  if (!sinkClosed) {
    reactor_->warn("a datagram for port " + std::to_string(local_.port()) +
                   " was dropped after its readClogTries");
  } else if (!isClosed()) {
    closeAfterWrites(guard, nullptr);
  }
}

}  // namespace seda::sandstorm::lib::aSocket::detail
