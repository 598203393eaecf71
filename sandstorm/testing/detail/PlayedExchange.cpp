// The client's end of a socket pair, at whose other end is a real session.
#include <poll.h>
#include <sandstorm/core/FiniteQueue.h>
#include <sandstorm/lib/aSocket/detail/ConnectionMaker.h>
#include <sandstorm/lib/http/detail/Session.h>
#include <sandstorm/testing/StandIn.h>
#include <sandstorm/testing/detail/HttpDoubles.h>
#include <sys/ioctl.h>

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

namespace seda::sandstorm::testing::detail {
namespace {

namespace http = lib::http;
namespace io = lib::io;

std::string textOf(const http::httpClientRequest& request) {
  const std::string target = request.getURL().substr(request.getURL().find('/', std::size("http://")));
  std::string text = request.getMethod() + " " + target + " HTTP/1.1\r\n";
  if (!request.getHeader("Host")) text += "Host: localhost\r\n";
  for (const auto& [name, value] : request.getHeaders()) text += name + ": " + value + http::CRLF;
  if (!request.getBody().empty())
    text += "Content-Length: " + std::to_string(request.getBody().size()) + http::CRLF;
  return text + "Connection: close\r\n\r\n" + request.getBody();
}

int unreadBytes(int socket) {
  int bytes = 0;
  return ioctl(socket, FIONREAD, &bytes) == 0 ? bytes : 0;
}

class PlayedExchange final : public HttpExchange {
 public:
  PlayedExchange(core::Host& host, std::shared_ptr<io::TestClock> clock, api::SinkPtr sink,
                 http::httpClientRequestPtr request)
      : request_(std::move(request)) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends.data()) != 0)
      throw std::system_error(errno, std::generic_category(), "cannot make a connection for the request");
    socket_ = io::Descriptor(ends[0]);
    lib::aSocket::detail::ConnectionMaker().establish(
        {host.service<io::Reactor>(), io::Address::parse("127.0.0.1", 0).value_or(io::Address())},
        io::Descriptor(ends[1]), nullptr,
        [this](const auto& connection, const std::string& /*error*/) { connection_ = connection; });
    connection_->stream().setTestClock(std::move(clock));
    http::detail::Session::start(connection_, sink ? std::move(sink) : kept_,
                                 http::detail::Limits(host.getConfig()),
                                 host.service<http::detail::BodyBudget>(), false);
    feed(textOf(*request_));
    beginResponse();
  }

  bool isAnswered() override {
    while (socket_) {
      const bool isOnItsWay = isBeingWritten();  // before the read, or the last write could come between
      std::array<char, 16384> bytes;
      const ssize_t count = recv(socket_.get(), bytes.data(), bytes.size(), 0);
      if (count < 0 && errno == EAGAIN && !isOnItsWay) break;
      if (pollfd more{socket_.get(), POLLIN, 0}; count < 0 && errno == EAGAIN) {
        poll(&more, 1, 1);
      } else {
        parse({bytes.data(), static_cast<std::size_t>(std::max<ssize_t>(count, 0))});
      }
    }
    return response_.has_value();
  }

  const http::httpClientResponse& response() override {
    if (isAnswered() && response_) return *response_;
    throw TestFailure(request_->toString() +
                      (socket_ ? " has no whole response yet" : " was closed with no whole response"));
  }

  std::shared_ptr<http::httpRequest> takeRequest() override {
    while (const api::EventPtr event = kept_->dequeue()) {
      if (auto request = std::dynamic_pointer_cast<http::httpRequest>(event)) return request;
    }
    throw TestFailure(request_->toString() + " has been sent, taken or refused already");
  }

 private:
  /// The lock keeps the event loop from reading, so the request has arrived when this returns.
  void feed(std::string_view text) {
    io::Stream& stream = connection_->stream();
    io::Guard guard(stream);
    for (bool hasRead = true; hasRead;) {
      text.remove_prefix(std::max<ssize_t>(send(socket_.get(), text.data(), text.size(), MSG_NOSIGNAL), 0));
      const int before = unreadBytes(stream.descriptor());
      stream.readAtOnce(guard);
      hasRead = unreadBytes(stream.descriptor()) < before;
    }
  }

  /// The event loop will do that by itself, but a file is loaded only in a step of the harness.
  [[nodiscard]] bool isBeingWritten() const {
    const io::Guard guard(connection_->stream());
    return connection_->stream().hasOutput() && !connection_->stream().isLoadingFile();
  }

  void beginResponse() {
    parser_.emplace();
    parser_->body_limit(UINT64_MAX);
    parser_->header_limit(UINT32_MAX);
    parser_->skip(request_->getMethod() == "HEAD");
  }

  /// No bytes stand for the end.
  void parse(std::string_view bytes) {
    unparsed_ += bytes;
    boost::beast::error_code error;
    while (!error && !unparsed_.empty() && !parser_->is_done()) {
      unparsed_.erase(0, parser_->put(boost::asio::buffer(unparsed_), error));
      if (parser_->is_done() && parser_->get().result_int() < 200) beginResponse();
    }
    if (bytes.empty() && parser_->got_some()) parser_->put_eof(error);
    if (parser_->is_done()) {
      http::httpHeaders headers;
      for (const auto& field : parser_->get()) headers.emplace_back(field.name_string(), field.value());
      response_.emplace(request_, parser_->get().result_int(), std::move(headers),
                        std::move(parser_->get().body()));
    }
    if (!response_ && !bytes.empty()) return;
    socket_ = io::Descriptor();
    connection_ = nullptr;
  }

  const http::httpClientRequestPtr request_;
  const std::shared_ptr<core::FiniteQueue> kept_ = std::make_shared<core::FiniteQueue>();
  io::Descriptor socket_;
  std::shared_ptr<lib::aSocket::ATcpConnection> connection_;
  std::string unparsed_;
  std::optional<boost::beast::http::response_parser<boost::beast::http::string_body>> parser_;
  std::optional<http::httpClientResponse> response_;
};

}  // namespace

std::unique_ptr<HttpExchange> makeExchange(core::Host& host, std::shared_ptr<io::TestClock> clock,
                                           api::SinkPtr sink, http::httpClientRequestPtr request) {
  return std::make_unique<PlayedExchange>(host, std::move(clock), std::move(sink), std::move(request));
}

}  // namespace seda::sandstorm::testing::detail
