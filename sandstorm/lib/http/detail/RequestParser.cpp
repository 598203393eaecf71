#include <sandstorm/api/EventPool.h>
#include <sandstorm/api/internal/ConfigValues.h>
#include <sandstorm/lib/http/detail/RequestParser.h>

#include <boost/beast/http/basic_parser.hpp>
#include <boost/url/pct_string_view.hpp>

namespace seda::sandstorm::lib::http::detail {

namespace beast = boost::beast;
using beast::error_code;
using beast::iequals;
using beast::string_view;
using beast::http::field;

/// One request that is being read.
class RequestParser::Message final : public beast::http::basic_parser<true> {
 public:
  explicit Message(const Limits& limits) {
    header_limit(UINT32_MAX);  // Beast's starts afresh with each piece of input
    body_limit(limits.bodySize);
    request->text_.reserve(256);
    request->headers_.reserve(8);
  }

  std::shared_ptr<httpRequest> request = api::makeEvent<httpRequest>();
  Result refused;
  std::size_t headerBytes = 0;
  bool expectsContinue = false;

 private:
  void refuse(error_code& error, int status, const char* reason) {
    refused = {.refusal = status, .reason = reason};
    error = beast::http::error::bad_value;
  }

  httpRequest::Part keep(string_view text) {
    const auto start = static_cast<std::uint32_t>(request->text_.size());
    request->text_.append(text);
    return {start, static_cast<std::uint32_t>(text.size())};
  }

  void on_request_impl(beast::http::verb /*verb*/, string_view method, string_view target, int version,
                       error_code& error) override {
    request->method_ = keep(method);
    request->request_ = iequals(method, "GET")    ? httpRequest::REQUEST_GET
                        : iequals(method, "POST") ? httpRequest::REQUEST_POST
                        : iequals(method, "HEAD") ? httpRequest::REQUEST_HEAD
                                                  : httpRequest::REQUEST_OTHER;
    request->version_ = version == 10 ? httpRequest::HTTPVER_10 : httpRequest::HTTPVER_11;
    if (const std::size_t question = target.find('?'); question != string_view::npos) {
      request->query_ = keep(target.substr(question + 1));
      target = target.substr(0, question);
    }
    if (const std::size_t scheme = target.starts_with('/') ? string_view::npos : target.find("://");
        scheme != string_view::npos) {
      const std::size_t path = target.find('/', scheme + 3);
      target = path == string_view::npos ? "/" : target.substr(path);
    }
    if (!target.starts_with('/') && target != "*" && method != "CONNECT")
      return refuse(error, 400, "the target is not a path");
    request->url_ = target;
    if (target.find('%') == string_view::npos) return;
    const auto escaped = boost::urls::make_pct_string_view(target);
    if (!escaped) return refuse(error, 400, "the path has a bad % escape");
    request->decodedUrl_ = escaped->decode();
  }

  void on_field_impl(field known, string_view name, string_view value, error_code& error) override {
    if (headerDone_) return;  // a trailer could pose as a header that a proxy has checked
    const httpRequest::Part kept = keep(name);
    request->headers_.emplace_back(kept, keep(value));
    if (known == field::host && std::exchange(hasHost_, true)) {
      refuse(error, 400, "there are two Host headers");
    } else if (known == field::transfer_encoding &&
               (!iequals(value, "chunked") || request->version_ == httpRequest::HTTPVER_10)) {
      refuse(error, 400, "the only transfer coding is HTTP/1.1's chunked");
    } else if (known == field::expect && request->version_ == httpRequest::HTTPVER_11) {
      expectsContinue = true;
      if (!iequals(value, "100-continue")) refuse(error, 417, "the only expectation is 100-continue");
    } else if (known == field::unknown && iequals(name, "User-Class")) {
      request->requestClass_ = api::values::parseInt(value).value_or(-1);
    }
  }

  void on_header_impl(error_code& /*error*/) override {
    headerDone_ = true;
    request->keepAlive_ = keep_alive();
  }

  // The body grows as it comes, so announcing a large one costs the server nothing.
  std::size_t on_body_impl(string_view part, error_code& /*error*/) override {
    request->body_.append(part);
    return part.size();
  }

  std::size_t on_chunk_body_impl(std::uint64_t /*left*/, string_view part, error_code& error) override {
    return on_body_impl(part, error);
  }

  void on_response_impl(int /*code*/, string_view /*reason*/, int /*version*/,
                        error_code& /*error*/) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>& /*length*/, error_code& /*error*/) override {}
  void on_chunk_header_impl(std::uint64_t /*size*/, string_view /*extensions*/,
                            error_code& /*error*/) override {}
  void on_finish_impl(error_code& /*error*/) override {}

  bool headerDone_ = false;
  bool hasHost_ = false;
};

RequestParser::RequestParser(const Limits& limits) : limits_(limits) {}
RequestParser::~RequestParser() = default;

RequestParser::Result RequestParser::parse(std::string_view& input) {
  if (!message_) {
    input.remove_prefix(std::min(input.size(), input.find_first_not_of("\r\n")));
    if (input.empty()) return {};
    message_ = api::makeEvent<Message>(limits_);
  }
  Message& message = *message_;
  while (!message.is_done()) {
    if (input.empty()) return {};
    const bool inHeader = !message.is_header_done();
    // Within the body, this bounds a chunk's size line and the trailers.
    const std::size_t room = limits_.headerSize - (inHeader ? message.headerBytes : 0);
    const std::size_t offered = std::min(input.size(), room);
    error_code error;
    const std::size_t used = message.put(boost::asio::const_buffer(input.data(), offered), error);
    input.remove_prefix(used);
    if (inHeader) message.headerBytes += used;

    if (error == beast::http::error::need_more) {
      if (offered == room && (inHeader || used == 0))
        return {.refusal = 431, .reason = "the header is too large"};
      if (offered < room) return {};
    } else if (error == beast::http::error::body_limit) {
      return {.refusal = 413, .reason = "the body is too large"};
    } else if (error) {
      return message.refused.refusal != 0 ? message.refused
                                          : Result{.refusal = 400, .reason = error.message()};
    }
  }
  Result result{std::move(message.request)};
  message_.reset();
  return result;
}

RequestParser::Progress RequestParser::progress() const {
  return !message_ ? Progress::Idle : message_->is_header_done() ? Progress::InBody : Progress::InHeader;
}

std::size_t RequestParser::bodyBytes() const { return message_ ? message_->request->body_.size() : 0; }

bool RequestParser::takeExpectation() {
  return progress() == Progress::InBody && std::exchange(message_->expectsContinue, false);
}

}  // namespace seda::sandstorm::lib::http::detail
