// A stream's life, and its input. StreamOutput.cpp has the writing side.
#include <linux/sockios.h>
#include <sandstorm/lib/io/Stream.h>
#include <sys/ioctl.h>

namespace seda::sandstorm::lib::io {
namespace {

using Result = Transport::Result;

constexpr core::Millis kLongestLinger{2000};
constexpr core::Millis kQuiet{100};

/// About what TCP sends at once. It is on its way before anything that the peer sends late can reset it.
constexpr std::size_t kOneFlight = 14'000;

int unacknowledgedBytes(int socket) {
  int bytes = 0;
  return ioctl(socket, SIOCOUTQ, &bytes) == 0 ? bytes : 0;
}

bool peerHasEverything(int socket) { return unacknowledgedBytes(socket) == 0; }

}  // namespace

Stream::Stream(std::shared_ptr<Reactor> reactor, Address peer, int clogThreshold)
    : Channel(std::move(reactor), clogThreshold), peer_(peer) {}

Stream::~Stream() {
  if (descriptor() >= 0) reactor_->connectionClosed();
}

void Stream::start(Descriptor socket, std::unique_ptr<Transport> transport, std::shared_ptr<void> seat,
                   Established then) {
  Guard guard(*this);
  adopt(std::move(socket));
  reactor_->connectionOpened();
  transport_ = std::move(transport);
  seat_ = std::move(seat);
  established_ = std::move(then);
  state_ = State::Handshaking;
  deadline_ = guard.now() + transport_->handshakeTimeout();
  // The costly part of a handshake is then work of its own, which any worker can take.
  if (!transport_->listensFirst()) return shakeHands(guard);
  writeNeeds_ = Cue::Readable;
}

void Stream::shakeHands(Guard& guard) {
  const Result result = transport_->handshake();
  if (result.status == Result::Done) {
    state_ = State::Open;
    isResumed_ = transport_->isResumed();
    guard.later([then = std::exchange(established_, nullptr)] { then(""); });
  } else if (result.status != Result::Blocked) {
    abort(guard, "the TLS handshake failed: " + result.error);
  } else if (guard.now() >= deadline_) {
    abort(guard, "the TLS handshake timed out");
  } else {
    writeNeeds_ = result.needs;
  }
}

void Stream::setReader(Guard& guard, std::shared_ptr<StreamReader> reader) {
  hadReader_ = true;
  if (state_ == State::Open) {
    reader_ = std::move(reader);
  } else {
    reader->onClosed(guard, false);
    guard.release(std::move(reader));
  }
}

void Stream::readAtOnce(Guard& guard) {
  if (state_ == State::Open && reader_) receive(guard);
  putsOffWatching_ = peerIsDone_;  // it may well have closed by the time that the loop comes round
}

void Stream::onCue(Guard& guard, Cue cue) {
  putsOffWatching_ = false;
  if (state_ == State::Handshaking) return shakeHands(guard);
  if (state_ == State::Finishing) return finish(guard);
  if (state_ == State::Lingering) return linger(guard, cue);
  // A slow peer may have made room, though too little for the kernel to say so.
  const bool ofSocket = cue == Cue::Readable || cue == Cue::Writable;
  if (state_ == State::Open && hasOutput() && (cue == writeNeeds_ || !ofSocket)) transmit(guard);
  if (state_ == State::Open && wantsInput_ &&
      (cue == readNeeds_.value_or(Cue::Readable) || transport_->holdsInput()))
    receive(guard);
}

void Stream::receive(Guard& guard) {
  if (!mayRead(guard)) return;
  std::array<std::uint8_t, kLargestPacket> scratch;
  const Result result = transport_->read(scratch);
  if (result.drained) noteInputDrained();
  readNeeds_ = result.status == Result::Blocked ? std::optional(result.needs) : std::nullopt;
  if (result.status == Result::Done) {
    noteRead(result.bytes);
    reader_->onBytes(guard, std::span(scratch).first(result.bytes));
  } else if (result.status == Result::Ended || result.status == Result::CutOff) {
    inputEnded_ = true;
    reader_->onEnd(guard, result.status == Result::CutOff);
  } else if (result.status == Result::Failed) {
    abort(guard, result.error);
  }
}

void Stream::settle(Guard& guard) {
  const StopPhase phase = reactor_->phase();
  if (state_ == State::Open) settleOpen(guard);
  if (state_ == State::Closed && reader_) {  // memory ran out in the middle of abort()
    discardWrites(guard);
    endUse(guard, false);
  }
  if (phase == StopPhase::Stopped && state_ != State::Closed) {
    if (state_ == State::Open && !hasOutput()) transport_->finish(false);
    warnsOfLoss_ = false;  // the reactor has counted them
    abort(guard, "the runtime has stopped");
  }
  if (state_ == State::Handshaking || state_ == State::Finishing) {
    await(writeNeeds_);
    wakeBy(deadline_);
  } else if (state_ == State::Lingering) {
    await(Cue::Readable);
    wakeBy(std::min(deadline_, std::max(lastProgress_ + kQuiet, guard.now() + kQuiet / 4)));
  }
}

void Stream::settleOpen(Guard& guard) {
  // The reader may close the stream, which lets go of it, but only when the guard ends.
  wantsInput_ = reader_ && reader_->settle(guard) && !inputEnded_ && !isClosed();
  if (state_ == State::Open && hasOutput()) watchOutput(guard);
  if (state_ != State::Open || !wantsInput_ || isPaced(guard)) return;
  if (putsOffWatching_ || (!readNeeds_ && transport_->holdsInput())) return wakeSoon();
  await(readNeeds_.value_or(Cue::Readable));
}

void Stream::endUse(Guard& guard, bool byRequest) {
  markClosed();
  wantsInput_ = false;
  guard.release(reader_);
  if (const std::shared_ptr<StreamReader> reader = std::move(reader_)) reader->onClosed(guard, byRequest);
  guard.release(std::move(seat_));
  endLease(guard);
}

void Stream::shutDown(Guard& guard) {
  discardWrites(guard);  // a protocol on top may not have known of the close
  state_ = State::Finishing;
  deadline_ = guard.now() + kLongestLinger;
  endUse(guard, true);
  finish(guard);
}

void Stream::finish(Guard& guard) {
  const bool lingers =
      !inputEnded_ &&
      !(peerIsDone_ && isInputDrained() && transport_->isPlain() &&
        (written_ <= kOneFlight || std::cmp_less_equal(unacknowledgedBytes(descriptor()), kOneFlight)));
  const Result result = transport_->finish(!lingers);
  if (result.status == Result::Blocked && guard.now() < deadline_) {
    writeNeeds_ = result.needs;
  } else if (result.status == Result::Done && lingers) {
    state_ = State::Lingering;
    lastProgress_ = guard.now();
  } else {
    closeSocket();
  }
}

void Stream::linger(Guard& guard, Cue cue) {
  if (cue == Cue::Readable) {
    std::array<std::uint8_t, 4 * kLargestPacket> scratch;
    const Result result = Transport(descriptor()).read(scratch);
    if (result.status == Result::Ended || result.status == Result::Failed) return closeSocket();
    lastProgress_ = guard.now();
  }
  if (guard.now() >= deadline_ || (guard.now() >= lastProgress_ + kQuiet && peerHasEverything(descriptor())))
    closeSocket();
}

void Stream::closeSocket() {
  state_ = State::Closed;
  transport_.reset();
  if (detach()) reactor_->connectionClosed();
}

void Stream::abort(Guard& guard, const std::string& cause) {
  if (state_ == State::Closed) return;
  if (state_ == State::Open) failure_ = cause;
  const bool requested =
      !writes_.empty() && writes_.back().kind == Write::Kind::Close && writes_.back().compQ;
  closeSocket();
  if (const int untold = discardWrites(guard); untold > 0 && warnsOfLoss_) {
    reactor_->warn(std::to_string(untold) + " writes to " + hostAndPort(peer_.host(), peer_.port()) +
                   " were lost: " + cause);
  }
  endUse(guard, requested);
  if (established_) guard.later([then = std::exchange(established_, nullptr), cause] { then(cause); });
}

void Stream::onOutOfMemory(Guard& guard) {
  if (reader_) reader_->onOutOfMemory();
  abort(guard, "out of memory");  // short enough to need none
}

std::string Stream::describe() const { return "the peer " + hostAndPort(peer_.host(), peer_.port()); }

void Stream::onUndelivered(Guard& guard, const api::SinkIF& sink, const api::EventPtr& event,
                           bool sinkClosed) {
  if (reader_) reader_->onUndelivered(guard, sink, event, sinkClosed);
}

void Stream::count(Census& census) const {
  Channel::count(census);
  if (state_ == State::Finishing) census.busy = true;
  if (state_ == State::Lingering && !peerHasEverything(descriptor())) census.busy = true;
  // A slow peer takes long to make room for the next write, so the kernel is asked what it has taken.
  census.transferred =
      written_ - (census.busy && reactor_->isReloading() ? unacknowledgedBytes(descriptor()) : 0);
  if (reader_) reader_->count(census);
}

}  // namespace seda::sandstorm::lib::io
