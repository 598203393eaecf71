#include "Network.h"

#include <arpa/inet.h>
#include <linux/tcp.h>
#include <poll.h>
#include <unistd.h>

#include <array>

#include "Process.h"

namespace test {

Peer::Peer(int port, int receiveBuffer) : Peer(SOCK_STREAM, port, receiveBuffer) {}
Peer Peer::udp(int port) { return {SOCK_DGRAM, port, 0}; }

Peer::Peer(int type, int port, int receiveBuffer) : socket_(socket(AF_INET, type | SOCK_CLOEXEC, 0)) {
  if (socket_ < 0) throw std::system_error(errno, std::generic_category(), "cannot make a socket");
  const timeval patience{kPatienceMillis / 1000, 0};
  const int on = 1;
  setsockopt(socket_, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  setsockopt(socket_, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
  setsockopt(socket_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  if (receiveBuffer > 0) setsockopt(socket_, SOL_SOCKET, SO_RCVBUF, &receiveBuffer, sizeof receiveBuffer);
  const sockaddr_in address{AF_INET, htons(static_cast<std::uint16_t>(port)), {htonl(INADDR_LOOPBACK)}, {}};
  if (connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) return;
  const int error = errno;
  close(socket_);
  throw std::system_error(error, std::generic_category(), "cannot connect");
}

Peer::~Peer() {
  if (socket_ >= 0) close(socket_);
}

bool Peer::send(std::string_view bytes) const {
  do {
    const ssize_t sent = ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent < 0) return false;
    bytes.remove_prefix(static_cast<std::size_t>(sent));
  } while (!bytes.empty());
  return true;
}

std::size_t Peer::flood(const std::string& bytes, std::size_t most) const {
  std::size_t total = 0;
  for (pollfd room{socket_, POLLOUT, 0}; total < most && poll(&room, 1, 300) == 1;) {
    const std::size_t start = total % bytes.size();
    const ssize_t sent = ::send(socket_, &bytes[start], bytes.size() - start, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent < 0 && errno != EAGAIN) break;
    total += static_cast<std::size_t>(std::max<ssize_t>(sent, 0));
  }
  return total;
}

unsigned Peer::segmentsReceived() const {
  tcp_info info{};
  socklen_t size = sizeof info;
  getsockopt(socket_, IPPROTO_TCP, TCP_INFO, &info, &size);
  return info.tcpi_data_segs_in;
}

void Peer::endOutput() const { shutdown(socket_, SHUT_WR); }

void Peer::reset() {
  const linger abrupt{1, 0};
  setsockopt(socket_, SOL_SOCKET, SO_LINGER, &abrupt, sizeof abrupt);
  close(std::exchange(socket_, -1));
}

bool Peer::hasInput() const {
  pollfd input{socket_, POLLIN, 0};
  return !held_.empty() || poll(&input, 1, 0) == 1;
}

bool Peer::fill() {
  std::array<char, 65536> bytes;
  const ssize_t count = recv(socket_, bytes.data(), bytes.size(), 0);
  if (count < 0 && errno == EAGAIN) throw std::runtime_error("timed out waiting for the socket");
  if (count > 0) held_.append(bytes.data(), static_cast<std::size_t>(count));
  return count > 0 || (count < 0 && errno == EINTR);
}

std::string Peer::read(std::size_t count) {
  while (held_.size() < count && fill()) {
  }
  std::string bytes = held_.substr(0, count);
  held_.erase(0, count);
  return bytes;
}

std::string Peer::readToEnd() { return read(SIZE_MAX); }

std::string Peer::readDatagram() {
  fill();
  return std::exchange(held_, "");
}

std::string Peer::readLine() {
  while (!held_.contains("\r\n")) {
    if (!fill()) return "";
  }
  std::string line = read(held_.find("\r\n"));
  read(2);
  return line;
}

HttpReply Peer::readReply(bool hasBody) {
  HttpReply reply;
  const std::string first = readLine();
  if (first.empty()) return reply;
  if (!first.starts_with("HTTP/1.1 ")) throw std::runtime_error("not a status line: " + first);
  reply.status = std::stoi(first.substr(9));
  for (std::string line = readLine(); !line.empty(); line = readLine())
    reply.headers[line.substr(0, line.find(':'))] = line.substr(line.find(':') + 2);
  if (!hasBody) return reply;
  if (reply.headers.contains("Content-Length"))
    reply.body = read(std::stoul(reply.headers["Content-Length"]));
  for (bool more = reply.headers.contains("Transfer-Encoding"); more; readLine()) {
    const std::size_t size = std::stoul(readLine(), nullptr, 16);
    reply.body += read(size);
    more = size > 0;
  }
  return reply;
}

HttpReply Peer::get(const std::string& target, const std::string& headers) {
  send(getRequest(target, headers));
  return readReply();
}

std::string getRequest(const std::string& target, const std::string& headers) {
  return "GET " + target + " HTTP/1.1\r\nHost: localhost\r\n" + headers + "\r\n";
}

std::string pattern(std::size_t size) {
  std::string bytes;
  const std::string filler(250, '.');
  while (bytes.size() < size) bytes += std::to_string(bytes.size()) + filler;
  bytes.resize(size);
  return bytes;
}

std::shared_ptr<BufferElement> bufferOf(std::string_view text, SinkPtr compQ) {
  return makeEvent<BufferElement>(text, std::move(compQ));
}

std::string shell(const std::string& command) {
  Process process({"/bin/sh", "-ec", command}, {});
  if (process.wait() != 0) throw std::runtime_error(command + " failed:\n" + process.out() + process.err());
  return process.out() + process.err();
}

Certificates::Certificates(const std::string& names) {
  const std::string make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -days 2 ";
  shell("cd '" + dir_.path() + "'; " + make + "-subj /CN=root -nodes -keyout root.key -out root.pem; " +
        make +
        "-subj /CN=server -CA root.pem -CAkey root.key -addext basicConstraints=CA:false -addext "
        "subjectAltName=" +
        names + " -passout pass:" + kPassword +
        " -keyout server.key -out server.crt; cat server.crt server.key >server.pem");
}

Strings Certificates::settings() const {
  return {"global.aTLS.rootfile=" + root(), "global.aTLS.keyfile=" + keyfile(),
          "global.aTLS.password=" + kPassword};
}

HttpReply AdminClient::get(const std::string& target, const std::string& host) const {
  Peer peer(port);
  peer.send("GET " + target + " HTTP/1.1\r\nHost: " + host + "\r\n\r\n");
  return peer.readReply();
}

double AdminClient::metric(const std::string& series) const {
  const std::string text = get("/metrics").body;
  const std::size_t line = text.find("\n" + series + " ");
  return line == std::string::npos ? -1 : std::stod(text.substr(line + series.size() + 2, 30));
}

std::string AdminClient::objections() const {
  const TempDir dir;
  return shell("promtool check metrics 2>&1 <" + dir.write("metrics", get("/metrics").body) +
               " || echo failed");
}

}  // namespace test
