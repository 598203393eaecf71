#include <sandstorm/lib/http/detail/Exchange.h>
#include <sandstorm/lib/http/httpResponse.h>
#include <sandstorm/lib/http/httpText.h>

#include <charconv>
#include <utility>

namespace seda::sandstorm::lib::http::detail {
namespace {

constexpr std::int64_t kUnknown = httpResponse::UNKNOWN_LENGTH;

std::string chunkLine(std::size_t size) {
  std::array<char, 16> digits{};
  return std::string(digits.data(), std::to_chars(digits.begin(), digits.end(), size, 16).ptr) + CRLF;
}

}  // namespace

Exchange::Exchange(const std::shared_ptr<httpRequest>& request)
    : number_(request->getSequenceNumber()),
      request_(request),
      bodyBytes_(request->getBody().size()),
      oldClient_(request->getHttpVer() < httpRequest::HTTPVER_11),
      bodiless_(request->getRequest() == httpRequest::REQUEST_HEAD),
      closes_(!request->keepAlive()) {}

std::shared_ptr<const httpRequest> Exchange::claim() {
  return begun_ || std::exchange(claimed_, true) ? nullptr : request_.lock();
}

void Exchange::cutShort() {
  closes_ = true;
  begun_ = complete_ = true;
}

void Exchange::add(Reply& reply) {
  const bool isPiece = reply.head.empty();
  if (complete_ || (begun_ && !isPiece)) throw std::invalid_argument("the request has been answered already");
  const std::int64_t room = isPiece ? remaining_ : reply.contentLength;
  if (begun_ == isPiece && room != kUnknown && std::cmp_greater(reply.payload.payloadSize(), room))
    throw std::invalid_argument("the payload goes beyond the reply's content length");

  if (reply.interim) {
    if (!oldClient_) output.push_back({.head = reply.head + CRLF});
  } else if (!isPiece) {
    begin(reply);
  } else if (begun_) {
    closes_ |= reply.close;
    addPiece("", std::move(reply.payload), false);
  } else {  // the application has framed it by itself, or not at all
    output.push_back(std::move(reply.payload));
    cutShort();
  }
}

void Exchange::begin(Reply& reply) {
  begun_ = true;
  bodiless_ |= !reply.mayHaveBody;
  remaining_ = reply.contentLength;
  const bool unframed = reply.mayHaveBody && remaining_ == kUnknown;
  closes_ |= reply.close || (unframed && oldClient_);
  if (unframed && !oldClient_) reply.head += "Transfer-Encoding: chunked\r\n";
  reply.head += closes_ ? "Connection: close\r\n\r\n" : oldClient_ ? "Connection: keep-alive\r\n\r\n" : CRLF;
  addPiece(std::move(reply.head), std::move(reply.payload), true);
}

void Exchange::addPiece(std::string head, io::Write piece, bool first) {
  piece.head = std::move(head);
  const std::size_t size = piece.payloadSize();
  if (bodiless_) {
    piece.bytes = {};
    piece.file = nullptr;
    complete_ = true;
  } else if (remaining_ != kUnknown) {
    remaining_ -= static_cast<std::int64_t>(size);
    complete_ = remaining_ == 0;
  } else {
    complete_ = size == 0 && !first;
    if (!oldClient_ && (complete_ || size > 0)) {
      piece.head += chunkLine(size);
      output.push_back(std::move(piece));
      output.push_back({.head = CRLF});
      return;
    }
  }
  output.push_back(std::move(piece));
}

}  // namespace seda::sandstorm::lib::http::detail
