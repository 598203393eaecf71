// A stream's writing side: buffers, files, and its patience with the peer.
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <sandstorm/lib/io/Stream.h>
#include <sys/ioctl.h>

namespace seda::sandstorm::lib::io {
namespace {

using Result = Transport::Result;

/// After this much, a write to a fast peer gives way to other work.
constexpr std::size_t kWriteBurst = 512 * 1024;

/// How much of a file is looked for in the cache, or read into it, at a time.
constexpr std::size_t kFileWindow = 2 << 20;

}  // namespace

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
  Result result = transport_->writeFile(range.file.get(), range.start + static_cast<std::int64_t>(position),
                                        cachedUpTo_ - position);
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

}  // namespace seda::sandstorm::lib::io
