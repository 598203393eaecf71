#include <sandstorm/lib/io/Transport.h>
#include <sys/sendfile.h>

#include <array>
#include <csignal>
#include <cstring>

namespace seda::sandstorm::lib::io {
namespace {

constexpr std::size_t kSmallPart = 1024;
constexpr std::size_t kLargestCopied = 16384;

Transport::Result resultOf(ssize_t count, Cue direction) {
  if (count >= 0) return {.bytes = static_cast<std::size_t>(count)};
  if (errno == EAGAIN || errno == EINTR) return {.status = Transport::Result::Blocked, .needs = direction};
  return {.status = Transport::Result::Failed, .error = describeError(errno)};
}

}  // namespace

Transport::Result Transport::read(std::span<std::uint8_t> into) {
  const ssize_t count = recv(socket_, into.data(), into.size(), 0);
  Result result = count == 0 ? Result{.status = Result::Ended} : resultOf(count, Cue::Readable);
  result.drained = count > 0 ? count < std::ssize(into) : result.status == Result::Blocked;
  return result;
}

std::size_t Transport::flatten(std::span<const iovec> parts, std::span<char> into) {
  std::size_t size = 0;
  for (const iovec& part : parts) {
    const std::size_t count = std::min(part.iov_len, into.size() - size);
    std::memcpy(into.data() + size, part.iov_base, count);
    size += count;
  }
  return size;
}

Transport::Result Transport::write(std::span<iovec> parts, bool more) {
  const int flags = MSG_NOSIGNAL | (more ? MSG_MORE : 0);
  std::size_t size = 0;
  for (const iovec& part : parts) size += part.iov_len;
  if (parts.size() == 1) return resultOf(send(socket_, parts.front().iov_base, size, flags), Cue::Writable);
  // The kernel takes longer over each part than it takes to copy a small one.
  if (std::array<char, kLargestCopied> whole; size <= std::min(whole.size(), parts.size() * kSmallPart))
    return resultOf(send(socket_, whole.data(), flatten(parts, whole), flags), Cue::Writable);
  msghdr message{};
  message.msg_iov = parts.data();
  message.msg_iovlen = parts.size();
  return resultOf(sendmsg(socket_, &message, flags), Cue::Writable);
}

/// sendfile has no flag against SIGPIPE, so the signal is held back, and taken if it comes.
Transport::Result Transport::writeFile(int file, std::int64_t offset, std::size_t count) {
  sigset_t pipe;
  sigset_t before;
  sigemptyset(&pipe);
  sigaddset(&pipe, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &pipe, &before);
  const ssize_t sent = sendfile(socket_, file, &offset, count);
  Result result = resultOf(sent, Cue::Writable);
  // It also comes with a part of the bytes, if the peer leaves in the middle.
  if (const timespec none{}; sent < static_cast<ssize_t>(count)) sigtimedwait(&pipe, nullptr, &none);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  return result;
}

Transport::Result Transport::finish(bool closes) {
  return closes ? Result() : resultOf(shutdown(socket_, SHUT_WR), Cue::Writable);
}

}  // namespace seda::sandstorm::lib::io
