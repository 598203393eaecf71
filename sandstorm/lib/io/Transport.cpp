#include <sandstorm/lib/io/Transport.h>

namespace seda::sandstorm::lib::io {
namespace {

Transport::Result resultOf(ssize_t count, Cue direction) {
  if (count >= 0) return {.bytes = static_cast<std::size_t>(count)};
  if (errno == EAGAIN || errno == EINTR) return {.status = Transport::Result::Blocked, .needs = direction};
  return {.status = Transport::Result::Failed, .error = describeError(errno)};
}

}  // namespace

Transport::Result Transport::read(std::span<std::uint8_t> into) {
  const ssize_t count = recv(socket_, into.data(), into.size(), 0);
  return count == 0 ? Result{.status = Result::Ended} : resultOf(count, Cue::Readable);
}

Transport::Result Transport::write(std::span<iovec> parts) {
  msghdr message{};
  message.msg_iov = parts.data();
  message.msg_iovlen = parts.size();
  return resultOf(sendmsg(socket_, &message, MSG_NOSIGNAL), Cue::Writable);
}

Transport::Result Transport::finish() { return resultOf(shutdown(socket_, SHUT_WR), Cue::Writable); }

}  // namespace seda::sandstorm::lib::io
