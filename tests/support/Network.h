// The other end of the tests' connections, on loopback and with plain blocking calls.
#pragma once

#include <map>

#include "Support.h"

namespace test {

inline const std::string kLoopbackOnly = "global.aSocket.bindAddress=127.0.0.1";
inline const std::string kAnyAdminPort = "global.admin.port=0";
inline const std::string kAdminLine = "watched at http://127.0.0.1:";

struct HttpReply {
  int status = 0;
  std::map<std::string, std::string> headers;
  std::string body;
};

class Peer {
 public:
  /// A small `receiveBuffer` makes a peer that does not read push back soon.
  explicit Peer(int port, int receiveBuffer = 0);
  static Peer udp(int port);
  Peer(Peer&& other) noexcept : socket_(std::exchange(other.socket_, -1)), held_(std::move(other.held_)) {}
  ~Peer();

  /// Returns false if the connection has failed.
  bool send(std::string_view bytes) const;  // NOLINT(modernize-use-nodiscard)

  /// Sends `bytes` over and over until the other end has taken nothing for a while. Returns how much it took.
  [[nodiscard]] std::size_t flood(const std::string& bytes, std::size_t most) const;

  void endOutput() const;
  void reset();

  /// These return less if the connection ends first.
  std::string read(std::size_t count);
  std::string readToEnd();
  std::string readDatagram();
  [[nodiscard]] bool hasInput() const;

  /// The TCP segments with data that have come.
  [[nodiscard]] unsigned segmentsReceived() const;

  /// The status is 0 if the connection ends instead.
  HttpReply readReply(bool hasBody = true);

  /// `headers` are whole lines.
  HttpReply get(const std::string& target, const std::string& headers = "");

 private:
  Peer(int type, int port, int receiveBuffer);
  bool fill();
  std::string readLine();

  int socket_;
  std::string held_;
};

std::string getRequest(const std::string& target, const std::string& headers = "");

/// Bytes that depend on their position, so that any loss or swap shows.
std::string pattern(std::size_t size);

/// Takes the next event, and throws unless it is an Event.
template <class Event>
std::shared_ptr<Event> next(SourceIF& source) {
  const EventPtr event = receive(source, 1).front();
  auto wanted = std::dynamic_pointer_cast<Event>(event);
  if (!wanted)
    throw std::runtime_error("expected " + typeName(typeid(Event)) + ", but got " + event->toString());
  return wanted;
}

std::shared_ptr<BufferElement> bufferOf(std::string_view text, SinkPtr compQ = nullptr);

/// A root, and a certificate for localhost and 127.0.0.1 with an encrypted key.
class Certificates {
 public:
  static inline const std::string kPassword = "open-sesame-42";

  explicit Certificates(const std::string& names = "DNS:localhost,IP:127.0.0.1");

  [[nodiscard]] std::string root() const { return dir_.path("root.pem"); }
  [[nodiscard]] std::string keyfile() const { return dir_.path("server.pem"); }
  [[nodiscard]] Strings settings() const;

 private:
  TempDir dir_;
};

/// Standard output and error of a shell command. Throws if it fails.
std::string shell(const std::string& command);

/// The admin server whose port is in `log`.
class AdminClient {
 public:
  explicit AdminClient(const std::string& log)
      : port(std::stoi(log.substr(log.rfind(kAdminLine) + kAdminLine.size()))) {}

  [[nodiscard]] HttpReply get(const std::string& target, const std::string& host = "localhost") const;

  /// The value of the series that is written exactly so, or -1.
  [[nodiscard]] double metric(const std::string& series) const;

  /// What `promtool check metrics` objects to.
  [[nodiscard]] std::string objections() const;

  const int port;
};

}  // namespace test
