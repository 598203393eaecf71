#include <sandstorm/lib/http/detail/Headers.h>

#include <algorithm>
#include <boost/beast/http/rfc7230.hpp>
#include <stdexcept>

namespace seda::sandstorm::lib::http::detail {

using boost::beast::iequals;

bool isToken(std::string_view text) {
  const boost::beast::http::opt_token_list tokens(text);
  return tokens.begin() != tokens.end() && (*tokens.begin()).size() == text.size();
}

void checkHeader(std::string_view name, std::string_view value) {
  if (!isToken(name))
    throw std::invalid_argument("a header's name must be one word of letters, digits and dashes");
  if (std::any_of(value.begin(), value.end(),
                  [](unsigned char c) { return (c < ' ' && c != '\t') || c == 0x7f; }))
    throw std::invalid_argument("the header " + std::string(name) +
                                " holds a CR, an LF or another control character");
  if (iequals(name, "Content-Length") || iequals(name, "Transfer-Encoding"))
    throw std::invalid_argument("the header " + std::string(name) + " is set by the connection");
}

}  // namespace seda::sandstorm::lib::http::detail
