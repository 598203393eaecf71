#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <sandstorm/lib/io/Stream.h>
#include <sys/ioctl.h>

namespace seda::sandstorm::lib::io {
namespace {

using Result = Transport::Result;

constexpr core::Millis kLongestLinger{2000};
constexpr core::Millis kQuiet{100};

/// After this much, a write to a fast peer gives way to other work.
constexpr std::size_t kWriteBurst = 512 * 1024;

/// About what TCP sends at once. It is on its way before anything that the peer sends late can reset it.
constexpr std::size_t kOneFlight = 14'000;

/// How much of a file is looked for in the cache, or read into it, at a time.
constexpr std::size_t kFileWindow = 2 << 20;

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

void Stream::watchOutput(Guard& guard) {
  if (corked_) return wakeSoon();
  if (loadsFile_) return;
  core::Millis timeout = writeTimeout_;
  if (timeout == core::Millis() && isPausing()) timeout = reactor_->settings().stallTimeout;
  if (timeout == core::Millis() && isClosed()) timeout = reactor_->settings().closeTimeout;
  if (timeout > core::Millis()) {
    if (guard.now() >= lastProgress_ + timeout) transmit(guard);
    if (state_ != State::Open || !hasOutput()) return wakeSoon();
    if (guard.now() >= lastProgress_ + timeout) {
      setOption(descriptor(), SOL_SOCKET, SO_LINGER, ::linger{1, 0});  // frees what the kernel holds too
      return abort(guard, "the peer has stopped reading");
    }
    wakeBy(lastProgress_ + timeout);
  }
  await(writeNeeds_);
}

/// Offers the transport the data at the front of the queue.
Result Stream::writeSome(Guard& guard) {
  if (const Write& first = writes_.front(); first.file != nullptr && first.sent >= first.head.size())
    return writeFromFile(guard);
  std::array<iovec, 64> parts;
  std::size_t count = 0;
  bool more = false;
  for (const Write& write : writes_) {
    more = write.kind == Write::Kind::Close;
    if (write.kind != Write::Kind::Data || count + 2 > parts.size()) break;
    const std::size_t ofHead = std::min(write.sent, write.head.size());
    const std::span rest = write.bytes.subspan(write.sent - ofHead);
    if (ofHead < write.head.size())
      parts[count++] = {const_cast<char*>(&write.head[ofHead]), write.head.size() - ofHead};
    if (!rest.empty()) parts[count++] = {const_cast<std::uint8_t*>(rest.data()), rest.size()};
    more = write.file != nullptr && write.file->size > 0;
    if (more) break;
  }
  return transport_->write(std::span(parts).first(count), more);
}

Result Stream::writeFromFile(Guard& guard) {
  const FileRange& range = *writes_.front().file;
  const std::size_t position = writes_.front().sent - writes_.front().head.size();
  if (!loadsFile_ && position >= cachedUpTo_ && position < range.size) {
    const std::size_t count = std::min(range.size - position, kFileWindow);
    if (!range.isCached(position, count)) loadFile(guard, position, count);
    cachedUpTo_ = position + count;
  }
  if (loadsFile_ || position == range.size) return {.status = Result::Blocked, .needs = Cue::Writable};
  const Result result = transport_->writeFile(
      range.file.get(), range.start + static_cast<std::int64_t>(position), cachedUpTo_ - position);
  if (result.status != Result::Done || result.bytes > 0) return result;
  return {.status = Result::Failed, .error = "a file has become shorter while it was being sent"};
}

/// The kernel holds on to the file's pages, not to a copy. So the write is not done until it has sent them,
/// and meanwhile the socket counts as writable only when it has.
bool Stream::hasFileLeft() {
  int unsent = 0;
  if (transport_->isPlain() && writes_.front().file->size > 0) ioctl(descriptor(), SIOCOUTQNSD, &unsent);
  const int before = std::exchange(unsentBytes_, unsent);
  if ((unsent > 0) != (before > 0))
    setOption(descriptor(), IPPROTO_TCP, TCP_NOTSENT_LOWAT, unsent > 0 ? 1 : 0);
  if (unsent < before) lastProgress_ = {};
  return unsent == 0;
}

void Stream::loadFile(Guard& guard, std::size_t position, std::size_t count) {
  const std::shared_ptr<const FileRange> range(writes_.front().buffer, writes_.front().file);
  guard.later([this, owner = self(), range, position, count] {
    const auto resume = [this] {
      Guard loaded(*this);
      loadsFile_ = false;
      lastProgress_ = loaded.now();
    };
    try {
      range->runOnDiskThread([owner, range, position, count, resume] {
        range->load(position, count);
        resume();
      });
    } catch (const std::bad_alloc&) {  // it is then read as it is sent
      resume();
    }
  });
  loadsFile_ = true;
}

/// Also passes whatever has nothing to send.
void Stream::advance(Guard& guard, std::size_t bytes) {
  while (hasOutput()) {
    Write& write = writes_.front();
    const std::size_t left = write.head.size() + write.payloadSize() - write.sent;
    if (bytes < left) {
      write.sent += bytes;
      return;
    }
    bytes -= left;
    write.sent += left;
    if (write.file != nullptr && !hasFileLeft()) return;
    cachedUpTo_ = 0;
    finishFront(guard);
  }
}

void Stream::transmit(Guard& guard) {
  corked_ = false;
  if (state_ != State::Open) return static_cast<void>(discardWrites(guard));
  advance(guard, 0);
  for (std::size_t total = 0; hasOutput() && total < kWriteBurst;) {
    const Result result = writeSome(guard);
    if (result.status == Result::Blocked) {
      writeNeeds_ = result.needs;
      break;
    }
    if (result.status != Result::Done) return abort(guard, result.error);
    total += result.bytes;
    written_ += result.bytes;
    writeNeeds_ = Cue::Writable;
    lastProgress_ = {};
    advance(guard, result.bytes);
  }
  if (state_ == State::Open && hasOutput() && lastProgress_ == TimePoint()) lastProgress_ = guard.now();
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
