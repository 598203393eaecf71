#include <sandstorm/api/EventPool.h>
#include <sandstorm/api/internal/ConfigValues.h>
#include <sandstorm/lib/http/detail/RequestParser.h>
#include <sandstorm/lib/http/detail/Target.h>

#include <boost/beast/http/basic_parser.hpp>
#include <boost/url/pct_string_view.hpp>
#include <boost/version.hpp>

namespace seda::sandstorm::lib::http::detail {

namespace beast = boost::beast;
using beast::error_code;
using beast::iequals;
using beast::string_view;
using beast::http::field;

namespace {

/// A body of this size is like a header, or like input that has been read: each connection may have one.
constexpr std::size_t kUncountedBody = 16384;

/// The refusal of a request line that ends in neither HTTP/1.0 nor HTTP/1.1.
RequestParser::Result judgeRequestLine(std::string_view line) {
  const std::string_view version = line.substr(line.rfind(' ') + 1);
  const auto isDigit = [&](std::size_t at) { return version[at] >= '0' && version[at] <= '9'; };
  if (version.size() >= 8 && version.starts_with("HTTP/") && isDigit(5) && version[6] == '.' && isDigit(7) &&
      !version.starts_with("HTTP/1.0") && !version.starts_with("HTTP/1.1"))
    return {.refusal = 505, .reason = "the versions are HTTP/1.0 and HTTP/1.1"};
  return {.refusal = 400, .reason = "the request line does not end in a version"};
}

}  // namespace

/// One request that is being read.
class RequestParser::Message final : public beast::http::basic_parser<true> {
 public:
  explicit Message(const Limits& limits) {
    header_limit(UINT32_MAX);  // Beast's starts afresh with each piece of input
    body_limit(limits.bodySize);
    request->text_.reserve(256);
    request->headers_.reserve(8);
  }

  [[nodiscard]] bool hasRequestLine() const { return lineEnded_ || request->method_.size > 0; }

  /// Beast looks at no more of a header that comes in pieces until it has the empty line, which a client that
  /// speaks something else never sends. So each line's end is checked here. Beast has taken `used` bytes, and
  /// left `rest`.
  Result lookAhead(std::string_view rest, std::size_t used) {
    lookedAt_ -= std::min(lookedAt_, used);
    for (std::size_t end = rest.find('\n', lookedAt_); end != string_view::npos;
         end = rest.find('\n', end + 1)) {
      const std::string_view line = rest.substr(0, end);
      if (!line.ends_with('\r')) return {.refusal = 400, .reason = "a line does not end in CR LF"};
      if (!hasRequestLine() && !line.ends_with(" HTTP/1.1\r") && !line.ends_with(" HTTP/1.0\r"))
        return judgeRequestLine(line);
      lineEnded_ = true;
    }
    lookedAt_ = rest.size();
    return {};
  }

  std::shared_ptr<BodyBudget::Share> share;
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

  void on_request_impl(beast::http::verb verb, string_view method, string_view text, int version,
                       error_code& error) override {
    request->method_ = keep(method);
    request->request_ = method == "GET"    ? httpRequest::REQUEST_GET
                        : method == "POST" ? httpRequest::REQUEST_POST
                        : method == "HEAD" ? httpRequest::REQUEST_HEAD
                                           : httpRequest::REQUEST_OTHER;
    request->version_ = version == 10 ? httpRequest::HTTPVER_10 : httpRequest::HTTPVER_11;
    if (verb == beast::http::verb::connect) return refuse(error, 501, "there are no tunnels");
    const std::optional<Target> target = Target::parse(method, text);
    if (!target) return refuse(error, 400, "the target is neither a path nor an HTTP URL");
    hostInTarget_ = keep(target->host);
    request->query_ = keep(target->query);
    request->url_ = target->path;
    if (target->path.find('%') == string_view::npos) return;
    const auto escaped = boost::urls::make_pct_string_view(target->path);
    if (!escaped) return refuse(error, 400, "the path has a bad % escape");
    request->decodedUrl_ = escaped->decode();
  }

  void on_field_impl(field known, string_view name, string_view value, error_code& error) override {
    if (headerDone_) return;  // a trailer could pose as a header that a proxy has checked
    const httpRequest::Part kept = keep(name);
    request->headers_.emplace_back(
        kept, known == field::host && hostInTarget_.size > 0 ? hostInTarget_ : keep(value));
    if (known == field::host) {
      if (std::exchange(hasHost_, true)) return refuse(error, 400, "there are two Host headers");
      if (!isHost(value)) refuse(error, 400, "the Host header names no host");
    } else if (known == field::transfer_encoding) {
      if (request->version_ == httpRequest::HTTPVER_10 || !chunked())
        return refuse(error, 400, "a transfer coding needs HTTP/1.1, and must end in chunked");
      if (!iequals(value, "chunked")) refuse(error, 501, "the only transfer coding is chunked");
    } else if (known == field::expect && request->version_ == httpRequest::HTTPVER_11) {
      expectsContinue = true;
      if (!iequals(value, "100-continue")) refuse(error, 417, "the only expectation is 100-continue");
    } else if (known == field::unknown && iequals(name, "User-Class")) {
      request->requestClass_ = api::values::parseInt(value).value_or(-1);
    } else if (known == field::unknown && iequals(name, "traceparent")) {
      request->hasTraceParent_ = true;
    }
  }

#if BOOST_VERSION >= 109000  // until then trailers came as fields
  void on_trailer_field_impl(field /*known*/, string_view /*name*/, string_view /*value*/,
                             error_code& /*error*/) override {}
#endif

  void on_header_impl(error_code& error) override {
    headerDone_ = true;
    request->keepAlive_ = keep_alive();
    if (!hasHost_ && request->version_ == httpRequest::HTTPVER_11)
      refuse(error, 400, "there is no Host header");
  }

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

  httpRequest::Part hostInTarget_;
  std::size_t lookedAt_ = 0;
  bool lineEnded_ = false;
  bool headerDone_ = false;
  bool hasHost_ = false;
};

RequestParser::RequestParser(const Limits& limits, std::shared_ptr<BodyBudget> budget,
                             std::function<void()> memoryCame)
    : limits_(limits), budget_(std::move(budget)), memoryCame_(std::move(memoryCame)) {}
RequestParser::~RequestParser() = default;

RequestParser::Result RequestParser::parse(std::string_view& input) {
  if (!message_) {
    input.remove_prefix(std::min(input.size(), input.find_first_not_of("\r\n")));
    if (input.empty()) return {};
    message_ = api::makeEvent<Message>(limits_);
  }
  Result result = parseMessage(input);
  if (!result.request) return result;
  if (message_->share) message_->share->shrinkTo(result.request->body_.capacity());
  result.request->budgetShare_ = std::move(message_->share);
  message_.reset();
  return result;
}

RequestParser::Result RequestParser::parseMessage(std::string_view& input) {
  Message& message = *message_;
  while (!message.is_done()) {
    if (input.empty()) return {};
    const bool inHeader = !message.is_header_done();
    // Within the body, this bounds a chunk's size line and the trailers.
    const std::size_t room = limits_.headerSize - (inHeader ? message.headerBytes : 0);
    const std::string_view offered = input.substr(0, room);
    if (!inHeader && !makeRoomInBody(offered.size())) return {.needsMemory = true};
    error_code error;
    const std::size_t used = message.put(boost::asio::const_buffer(offered.data(), offered.size()), error);
    input.remove_prefix(used);
    if (inHeader) message.headerBytes += used;

    if (error == beast::http::error::need_more) {
      if (Result refusal = inHeader ? message.lookAhead(offered.substr(used), used) : Result();
          refusal.refusal != 0)
        return refusal;
      if (offered.size() < room) return {};
      if (inHeader && !message.hasRequestLine()) return {.refusal = 414, .reason = "the target is too long"};
      if (inHeader || used == 0) return {.refusal = 431, .reason = "the header is too large"};
    } else if (error == beast::http::error::body_limit) {
      return {.refusal = 413, .reason = "the body is too large"};
    } else if (error == beast::http::error::bad_version) {
      return judgeRequestLine(offered.substr(0, offered.find('\r')));
    } else if (error) {
      return message.refused.refusal != 0 ? message.refused
                                          : Result{.refusal = 400, .reason = error.message()};
    }
  }
  return {std::move(message.request)};
}

/// Returns false if it must wait. The body doubles as it comes, so a client has to send half of what it is
/// given.
bool RequestParser::makeRoomInBody(std::size_t more) {
  Message& message = *message_;
  std::string& body = message.request->body_;
  const std::size_t most = message.content_length().value_or(limits_.bodySize);
  const std::size_t needed = std::min(body.size() + more, most);
  if (needed <= body.capacity()) return true;
  const std::size_t capacity = std::clamp(2 * body.capacity(), needed, most);
  if (capacity > kUncountedBody) {
    if (!message.share) message.share = std::make_shared<BodyBudget::Share>(budget_, most, memoryCame_);
    if (!message.share->growTo(capacity)) return false;
  }
  std::string larger;  // reserve() on the body itself would round up
  larger.reserve(capacity);
  body.swap(larger.append(body));
  return true;
}

bool RequestParser::isHeadRequest() const {
  return message_ && message_->request->request_ == httpRequest::REQUEST_HEAD;
}

bool RequestParser::waitsForMemory() const {
  return message_ && message_->share && message_->share->isWaiting();
}

RequestParser::Progress RequestParser::progress() const {
  return !message_ ? Progress::Idle : message_->is_header_done() ? Progress::InBody : Progress::InHeader;
}

std::size_t RequestParser::bodyBytes() const { return message_ ? message_->request->body_.size() : 0; }

bool RequestParser::takeExpectation() {
  return progress() == Progress::InBody && std::exchange(message_->expectsContinue, false);
}

}  // namespace seda::sandstorm::lib::http::detail
