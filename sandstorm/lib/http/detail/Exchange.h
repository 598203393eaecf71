#pragma once

#include <sandstorm/lib/http/httpRequest.h>
#include <sandstorm/lib/io/Channel.h>

namespace seda::sandstorm::lib::http::detail {

/// A response or a piece of one, made ready with no lock held.
struct Reply {
  std::string head{};  ///< Without the lines that depend on the connection. Empty for a piece.
  io::Write payload{};
  std::int64_t contentLength = 0;
  bool interim = false;
  bool mayHaveBody = true;
  bool close = false;
};

/// One request's place in the order of replies, and the framing of its reply.
class Exchange {
 public:
  /// For a request that could not be read.
  Exchange(std::int64_t number, bool isHead) : number_(number), bodiless_(isHead) {}
  explicit Exchange(const std::shared_ptr<httpRequest>& request);

  /// Frames the reply into `output`. Throws std::invalid_argument, and changes nothing, if it does not fit.
  void add(Reply& reply);

  /// Whatever is missing will never come, so the connection closes after what there is.
  void cutShort();

  /// The request, for the first caller.
  std::shared_ptr<const httpRequest> claim();

  [[nodiscard]] std::int64_t number() const { return number_; }
  [[nodiscard]] std::size_t bodyBytes() const { return bodyBytes_; }
  [[nodiscard]] bool isBegun() const { return begun_; }
  [[nodiscard]] bool isComplete() const { return complete_; }
  [[nodiscard]] bool closes() const { return closes_; }
  [[nodiscard]] bool isForsaken() const { return request_.expired(); }

  [[nodiscard]] bool isClaimed() const { return claimed_; }
  [[nodiscard]] std::shared_ptr<const httpRequest> request() const { return request_.lock(); }

  /// Unless its reply has begun by then, it gets 504.
  core::TimePoint deadline = core::kNever;

  /// What is ready to be sent, once the earlier exchanges are complete.
  io::List<io::Write> output;

 private:
  void begin(Reply& reply);
  void addPiece(std::string head, io::Write piece, bool first);

  const std::int64_t number_;
  std::weak_ptr<const httpRequest> request_;
  std::size_t bodyBytes_ = 0;
  std::int64_t remaining_ = 0;
  bool oldClient_ = false;
  bool bodiless_ = false;
  bool closes_ = true;
  bool claimed_ = false;
  bool begun_ = false;
  bool complete_ = false;
};

}  // namespace seda::sandstorm::lib::http::detail
