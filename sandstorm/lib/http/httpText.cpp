#include <sandstorm/lib/http/httpText.h>

#include <algorithm>
#include <array>
#include <boost/url/encode.hpp>
#include <boost/url/rfc/pchars.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>
#include <chrono>
#include <clocale>

namespace seda::sandstorm::lib::http {
namespace {
constexpr std::string_view kSpecialCharacters = "<>&\"'";
constexpr std::array<std::string_view, 5> kEntities{"&lt;", "&gt;", "&amp;", "&quot;", "&apos;"};
constexpr const char* kDateForm = "%a, %d %b %Y %H:%M:%S GMT";

constexpr const char* kTwoDigitYearForm = "%a, %d-%b-%y %H:%M:%S GMT";

locale_t plainLocale() {
  static const locale_t locale = newlocale(LC_ALL_MASK, "C", nullptr);
  return locale;
}
}  // namespace

std::string escapeHtml(std::string_view text) {
  std::string escaped;
  escaped.reserve(text.size());
  for (const char c : text) {
    const auto* special = std::ranges::find(kSpecialCharacters, c);
    special != kSpecialCharacters.end() ? escaped += kEntities.at(special - kSpecialCharacters.begin())
                                        : escaped += c;
  }
  return escaped;
}

std::string encodePath(std::string_view path) { return boost::urls::encode(path, boost::urls::pchars + '/'); }

std::string encodeComponent(std::string_view text) {
  return boost::urls::encode(text, boost::urls::unreserved_chars);
}

std::string formatDate(std::time_t time) {
  std::tm parts{};
  std::array<char, 64> text{};
  if (gmtime_r(&time, &parts) == nullptr) return formatDate(0);
  return {text.data(), strftime_l(text.data(), text.size(), kDateForm, &parts, plainLocale())};
}

std::optional<std::time_t> parseDate(std::string_view text) {
  const std::string terminated(text);
  for (const char* form : {kDateForm, kTwoDigitYearForm, "%a %b %e %H:%M:%S %Y"}) {
    std::tm parts{};
    const char* rest = strptime_l(terminated.c_str(), form, &parts, plainLocale());
    if (rest == nullptr || *rest != '\0') continue;
    if (form == kTwoDigitYearForm) {  // the latest such year that is at most 50 years ahead
      using namespace std::chrono;
      const int latest =
          static_cast<int>(year_month_day(floor<days>(system_clock::now())).year()) + 50 - 1900;
      parts.tm_year = latest - (latest - parts.tm_year % 100) % 100;
    }
    return timegm(&parts);
  }
  return std::nullopt;
}

}  // namespace seda::sandstorm::lib::http
