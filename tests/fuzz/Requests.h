#pragma once

#include <sandstorm/core/SandstormConfig.h>
#include <sandstorm/lib/http/detail/RequestParser.h>

/// What a server with small limits makes of `text`, if it comes `piece` bytes at a time.
inline seda::sandstorm::lib::http::detail::RequestParser::Result parseRequest(std::string_view text,
                                                                              std::size_t piece) {
  using namespace seda::sandstorm::lib::http::detail;
  static const Limits limits(seda::sandstorm::core::SandstormConfig(
      std::vector<std::string>{"global.http.maxHeaderSize=512", "global.http.maxBodySize=256"}));
  RequestParser parser(limits, std::make_shared<BodyBudget>(limits), [] {});
  for (std::string held; !text.empty(); text.remove_prefix(std::min(piece, text.size()))) {
    held += text.substr(0, piece);
    std::string_view input = held;
    if (RequestParser::Result result = parser.parse(input); result.request || result.refusal != 0)
      return result;
    held = std::string(input);
  }
  return {};
}
