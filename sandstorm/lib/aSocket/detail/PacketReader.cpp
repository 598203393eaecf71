#include <sandstorm/core/spi/Requests.h>
#include <sandstorm/lib/aSocket/detail/PacketReader.h>
#include <sandstorm/lib/io/Lease.h>

namespace seda::sandstorm::lib::aSocket::detail {

namespace {

using Hints = api::detail::EventHints;

/// A client that has only just connected has its request on the way, which a stop should not fail.
constexpr core::Millis kFirstWordsInStop{250};

/// A connection whose handler is slow must not fill the queue that the others share.
constexpr std::size_t kMostPacketsBehindOne = 4;

}  // namespace

PacketReader::PacketReader(std::shared_ptr<ATcpConnection> connection, api::SinkPtr sink, int clogTries)
    : connection_(std::move(connection)),
      stream_(connection_->stream()),
      sink_(std::move(sink)),
      clogTries_(std::max(clogTries, io::Parcel::kForEver)),
      packetLease_(io::makeLease([weak = connection_->weak_from_this(), tag = stream_.lease()] {
        const std::shared_ptr<ATcpConnection> alive = weak.lock();
        if (!alive || alive->isClosed()) return;
        io::Guard guard(alive->stream());
        if (!alive->isClosed()) alive->stream().closeAfterWrites(guard, nullptr);
      })),
      firstWordsBy_(core::RealClock::now() + kFirstWordsInStop) {}

bool PacketReader::awaitsFirstWords() const {
  return !connection_->client_ && core::RealClock::now() < firstWordsBy_;
}

void PacketReader::count(io::Endpoint::Census& census) const { census.busy |= awaitsFirstWords(); }

bool PacketReader::waitsForOwnPackets() {
  const auto makeToken = [this] {
    std::shared_ptr<void> token = io::makeLease([weak = connection_->weak_from_this()] {
      if (const std::shared_ptr<ATcpConnection> alive = weak.lock()) alive->stream().reviewSoon();
    });
    ownBacklog_ = token;
    return token;
  };
  const std::uint64_t key = api::detail::keyOfConnection(connection_);
  return !ownBacklog_.expired() || core::followKey(*sink_, key, kMostPacketsBehindOne, makeToken);
}

bool PacketReader::settle(io::Guard& guard) {
  if (closeBy_ != core::kNever && !stream_.isClosed()) {
    if (guard.now() >= closeBy_) {
      stream_.closeAfterWrites(guard, nullptr);
    } else {
      stream_.wakeBy(closeBy_);
    }
  }
  // A stage may need the answer to a call of its own, to finish what it has accepted before the stop.
  const io::StopPhase phase = stream_.reactor()->phase();
  // A server reads no more requests from a client that does not read its answers. A client always reads, or
  // the two could each wait for the other.
  return !connection_->suspended_ && (connection_->client_ || !stream_.peerIsBehind()) &&
         !stream_.hasMailFor(sink_.get()) && !waitsForOwnPackets() &&
         (phase == io::StopPhase::Running ||
          (phase == io::StopPhase::Stopping && (connection_->client_ || awaitsFirstWords())));
}

void PacketReader::onBytes(io::Guard& guard, std::span<const std::uint8_t> bytes) {
  firstWordsBy_ = {};
  auto buffer = api::makeEvent<core::BufferElement>(io::asText(bytes));
  api::EventPtr packet = api::makeEvent<ATcpInPacket>(connection_, std::move(buffer),
                                                      connection_->sequenceNumber_++, packetLease_);
  hintsOf(*packet).traits = Hints::kNeverExpires | (connection_->client_ ? Hints::kReply : 0);
  stream_.post(guard, sink_,
               {.event = std::move(packet),
                .retries = clogTries_,
                .isInput = true,
                .limit = stream_.reactor()->settings().maxQueuedPackets,
                .isWork = true});
}

void PacketReader::tellOfEnd(io::Guard& guard) {
  if (std::exchange(toldOfEnd_, true)) return;
  api::EventPtr end = io::leased<api::SinkClosedEvent>(stream_.lease(), connection_);
  hintsOf(*end).carries |= Hints::kKey;
  if (!connection_->client_) hintsOf(*end).traits = Hints::kKeepsOrder;
  stream_.post(guard, sink_, {std::move(end)});
}

void PacketReader::onEnd(io::Guard& guard, bool cutOff) {
  firstWordsBy_ = {};
  if (cutOff) {
    const std::string cause = "the TLS stream has no close_notify, so it may be truncated";
    stream_.reactor()->warn(connection_->toString() + " has failed: " + cause);
    return stream_.abort(guard, cause);
  }
  tellOfEnd(guard);
  closeBy_ = guard.now();
  if (packetLease_.use_count() > 1) closeBy_ += stream_.reactor()->settings().halfCloseTimeout;
  guard.release(std::move(packetLease_));
}

void PacketReader::onClosed(io::Guard& guard, bool byRequest) {
  if (!byRequest) tellOfEnd(guard);
}

void PacketReader::onUndelivered(io::Guard& guard, const api::SinkIF& sink, const api::EventPtr& /*event*/,
                                 bool sinkClosed) {
  if (&sink != sink_.get()) return;
  if (!sinkClosed) {
    stream_.reactor()->warn("a packet of " + connection_->toString() +
                            " was dropped after its readClogTries");
  } else if (!stream_.isClosed()) {
    stream_.closeAfterWrites(guard, nullptr);
  }
}

}  // namespace seda::sandstorm::lib::aSocket::detail
