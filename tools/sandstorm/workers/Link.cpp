#include "workers/Link.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <array>
#include <cstring>

namespace seda::sandstorm::runner {
namespace {

constexpr std::size_t kLongestMessage = 65536;

struct alignas(cmsghdr) AttachmentHeader : std::array<char, CMSG_SPACE(sizeof(int))> {};

/// A plugin that has gone wrong can write to any descriptor.
nlohmann::json objectOrEmpty(nlohmann::json value) {
  return value.is_object() ? std::move(value) : nlohmann::json::object();
}

std::string toCbor(const nlohmann::json& object) {
  std::string bytes;
  nlohmann::json::to_cbor(object, bytes);
  return bytes;
}

nlohmann::json fromCbor(const std::string& bytes) {
  return objectOrEmpty(nlohmann::json::from_cbor(bytes, true, false));
}

}  // namespace

std::pair<Link, Link> Link::makePair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot make a link to a worker");
  return {Link(Descriptor(ends[0])), Link(Descriptor(ends[1]))};
}

bool Link::sendBytes(std::string text, int attachment) const {
  iovec part{text.data(), text.size()};
  msghdr message{};
  message.msg_iov = &part;
  message.msg_iovlen = 1;
  AttachmentHeader control{};
  if (attachment >= 0) {
    message.msg_control = control.data();
    message.msg_controllen = control.size();
    cmsghdr* header = CMSG_FIRSTHDR(&message);
    header->cmsg_len = CMSG_LEN(sizeof attachment);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(header), &attachment, sizeof attachment);
  }
  while (sendmsg(descriptor(), &message, MSG_NOSIGNAL) < 0) {
    if (errno != EINTR) return false;
  }
  return true;
}

std::optional<std::string> Link::receiveBytes(Descriptor& attachment) const {
  std::string text(kLongestMessage, '\0');
  iovec part{text.data(), text.size()};
  AttachmentHeader control{};
  msghdr message{};
  message.msg_iov = &part;
  message.msg_iovlen = 1;
  message.msg_control = control.data();
  message.msg_controllen = control.size();
  ssize_t size = 0;
  // A peer that died with mail unread shows as one reset, ahead of what it had sent.
  while ((size = recvmsg(descriptor(), &message, MSG_CMSG_CLOEXEC)) < 0 &&
         (errno == EINTR || errno == ECONNRESET)) {
  }
  if (size <= 0) return std::nullopt;

  int attached = -1;
  if (const cmsghdr* header = CMSG_FIRSTHDR(&message))
    std::memcpy(&attached, CMSG_DATA(header), sizeof attached);
  attachment = Descriptor(attached);
  text.resize(size);
  return text;
}

bool Link::send(const nlohmann::json& body, int attachment) const {
  return sendBytes(body.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace), attachment);
}

std::optional<Link::Message> Link::receive() const {
  Descriptor attachment;
  const std::optional<std::string> text = receiveBytes(attachment);
  if (!text) return std::nullopt;
  return Message{objectOrEmpty(nlohmann::json::parse(*text, nullptr, false)), std::move(attachment)};
}

/// What fits needs no descriptor, so a process that has run out of those still answers.
bool Link::sendAny(const nlohmann::json& body) const {
  std::string bytes = toCbor(body);
  return bytes.size() <= kLongestMessage ? sendBytes(std::move(bytes), -1)
                                         : sendBytes("-", fileOf(bytes).get());
}

std::optional<nlohmann::json> Link::receiveAny() const {
  Descriptor attachment;
  return receiveBytes(attachment).transform([&](const std::string& bytes) {
    return attachment ? unpack(attachment) : fromCbor(bytes);
  });
}

bool Link::isReadable(int timeoutMillis) const {
  pollfd watched{descriptor(), POLLIN, 0};
  int ready = 0;
  while ((ready = poll(&watched, 1, timeoutMillis)) < 0 && errno == EINTR) {
  }
  return ready > 0;
}

void Link::interrupt() const { shutdown(descriptor(), SHUT_RD); }

Descriptor fileOf(std::string_view contents) {
  Descriptor file(memfd_create("sandstorm", MFD_CLOEXEC));
  const bool written = file && write(file.get(), contents.data(), contents.size()) == std::ssize(contents);
  return written ? std::move(file) : Descriptor();
}

std::string contentsOf(const Descriptor& file) {
  std::string text(std::max<off_t>(0, lseek(file.get(), 0, SEEK_END)), '\0');
  text.resize(std::max<ssize_t>(0, pread(file.get(), text.data(), text.size(), 0)));
  return text;
}

Descriptor pack(const nlohmann::json& object) { return fileOf(toCbor(object)); }
nlohmann::json unpack(const Descriptor& file) { return fromCbor(contentsOf(file)); }

}  // namespace seda::sandstorm::runner
