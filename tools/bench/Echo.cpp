// The bundled echo servers, beside the same on bare Asio.
#include <sandstorm/core/core.h>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ip/udp.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/write.hpp>
#include <optional>
#include <thread>

#include "Measurement.h"

namespace bench {
namespace {

using namespace seda::sandstorm;
using namespace std::chrono_literals;
namespace asio = boost::asio;
using asio::ip::tcp;
using asio::ip::udp;
using boost::system::error_code;

using Buffer = std::array<char, 16384>;

/// One thread, and a buffer for each connection.
class AsioEcho {
 public:
  explicit AsioEcho(std::uint16_t port)
      : acceptor_(context_, {asio::ip::address_v4::loopback(), port}),
        datagrams_(context_, {asio::ip::address_v4::loopback(), port}) {
    accept();
    receive();
    thread_ = std::jthread([this] { context_.run(); });
  }
  AsioEcho(const AsioEcho&) = delete;
  AsioEcho& operator=(const AsioEcho&) = delete;
  ~AsioEcho() { context_.stop(); }

 private:
  struct Connection {
    tcp::socket socket;
    Buffer buffer{};
  };

  void accept() {
    acceptor_.async_accept([this](error_code /*error*/, tcp::socket socket) {
      socket.set_option(tcp::no_delay(true));
      echo(*connections_.emplace_back(std::make_unique<Connection>(Connection{std::move(socket)})));
      accept();
    });
  }

  static void echo(Connection& peer) {
    peer.socket.async_read_some(asio::buffer(peer.buffer), [&peer](error_code error, std::size_t size) {
      if (error) return;
      asio::async_write(peer.socket, asio::buffer(peer.buffer, size),
                        [&peer](error_code, std::size_t) { echo(peer); });
    });
  }

  void receive() {
    datagrams_.async_receive_from(asio::buffer(datagram_), sender_,
                                  [this](error_code /*error*/, std::size_t size) {
                                    datagrams_.send_to(asio::buffer(datagram_, size), sender_);
                                    receive();
                                  });
  }

  asio::io_context context_{1};
  tcp::acceptor acceptor_;
  std::vector<std::unique_ptr<Connection>> connections_;
  udp::socket datagrams_;
  udp::endpoint sender_;
  Buffer datagram_{};
  std::jthread thread_;
};

/// Sends on each of its sockets, then reads each answer, again and again. `ns` is the server's CPU time for
/// one.
template <class Protocol>
Figures drive(std::uint16_t port, int clients, std::size_t bytes) {
  asio::io_context context;
  std::vector<typename Protocol::socket> sockets;
  while (std::ssize(sockets) < clients)
    sockets.emplace_back(context).connect({asio::ip::address_v4::loopback(), port});
  const std::string sent(bytes, 'x');
  std::string got(bytes, '\0');
  const auto serverTime = [] { return cpuTime() - cpuTime(CLOCK_THREAD_CPUTIME_ID); };
  const auto run = [&](Nanos span) {
    double messages = 0;
    for (const auto start = Clock::now(); Clock::now() - start < span; messages += clients) {
      for (auto& socket : sockets) socket.send(asio::buffer(sent));
      for (auto& socket : sockets) {
        for (std::size_t size = 0; size < bytes;) size += socket.receive(asio::buffer(got) + size);
      }
    }
    if (got != sent) throw std::runtime_error("the echo is wrong");
    return messages;
  };
  run(100ms);
  const Nanos before = serverTime();
  const double messages = run(400ms);
  return {{"ns", 1e9 * seconds(serverTime() - before) / messages}, {"rate", messages / 0.4}};
}

/// The arguments are "tcp" or "udp", a free port, the clients, the bytes of a message, and perhaps "asio".
Figures echo(const Arguments& arguments) {
  const bool isTcp = arguments.at(0) == "tcp";
  const auto port = static_cast<std::uint16_t>(std::stoi(arguments.at(1)));
  std::optional<AsioEcho> bare;
  std::optional<core::Sandstorm> sandstorm;
  if (arguments.size() > 4) {
    bare.emplace(port);
  } else {
    core::SandstormConfig config(Arguments{"global.log.level=WARN", "global.aSocket.bindAddress=127.0.0.1"});
    config.addStage("Echo", isTcp ? "echo.Tcp" : "echo.Udp", {"port=" + arguments[1]});
    sandstorm.emplace(config);
  }
  return (isTcp ? drive<tcp> : drive<udp>)(port, std::stoi(arguments.at(2)), std::stoul(arguments.at(3)));
}

const Offer kEcho("echo", echo);

}  // namespace
}  // namespace bench
