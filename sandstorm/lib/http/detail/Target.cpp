#include <sandstorm/lib/http/detail/Target.h>

#include <algorithm>
#include <boost/beast/core/string.hpp>
#include <boost/url/grammar/digit_chars.hpp>
#include <boost/url/ipv6_address.hpp>
#include <boost/url/rfc/pchars.hpp>

namespace seda::sandstorm::lib::http::detail {

// Boost.URL would refuse characters that browsers send in a path or a query, such as | and [.
std::optional<Target> Target::parse(std::string_view method, std::string_view text) {
  if (text == "*" && method == "OPTIONS") return Target{.host = {}, .path = text, .query = {}};
  if (text.contains('#')) return std::nullopt;
  Target target;
  if (const std::size_t question = text.find('?'); question != std::string_view::npos) {
    target.query = text.substr(question + 1);
    text = text.substr(0, question);
  }
  if (!text.starts_with('/')) {
    const std::string_view scheme = text.substr(0, text.find("://"));
    if (scheme == text || !(boost::beast::iequals(scheme, "http") || boost::beast::iequals(scheme, "https")))
      return std::nullopt;
    text.remove_prefix(scheme.size() + 3);
    target.host = text.substr(0, text.find('/'));
    if (!isHost(target.host)) return std::nullopt;
    text.remove_prefix(target.host.size());
  }
  target.path = text.empty() ? "/" : text;
  return target;
}

// Boost.URL 1.81 refuses a whole authority if its name only begins like an address, as 127.0.0.1.example.com
// does.
bool isHost(std::string_view text) {
  static constexpr auto kNameCharacters = boost::urls::pchars + '%' - ':' - '@';

  const std::size_t colon = text.ends_with(']') ? std::string_view::npos : text.rfind(':');
  if (colon != std::string_view::npos &&
      !std::ranges::all_of(text.substr(colon + 1), boost::urls::grammar::digit_chars))
    return false;
  const std::string_view host = text.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']'))
    return boost::urls::parse_ipv6_address(host.substr(1, host.size() - 2)).has_value();
  return !host.empty() && std::ranges::all_of(host, kNameCharacters);
}

}  // namespace seda::sandstorm::lib::http::detail
