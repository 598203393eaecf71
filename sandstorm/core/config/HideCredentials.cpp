#include <sandstorm/api/internal/Secrets.h>
#include <sandstorm/core/config/HideCredentials.h>

#include <algorithm>
#include <array>

namespace seda::sandstorm::core {
namespace {

using api::secrets::kMask;
constexpr std::size_t kNowhere = std::string_view::npos;

bool namesACredential(std::string_view name) {
  static constexpr std::array kEndings{"password",  "passwd",     "passphrase", "pwd",
                                       "token",     "secret",     "apikey",     "accesskey",
                                       "secretkey", "privatekey", "credentials"};
  std::string letters;
  for (const unsigned char c : name) {
    if (std::isalpha(c) != 0) letters += static_cast<char>(std::tolower(c));
  }
  if (letters.ends_with("file") || letters.ends_with("path")) return false;
  return letters == "pass" || name.ends_with("Pass") || name.ends_with("_pass") ||
         letters.find("password") != kNowhere ||
         std::ranges::any_of(kEndings, [&](const char* ending) { return letters.ends_with(ending); });
}

/// `url` follows a scheme, if there is one. People leave @ and / in a password unescaped, so the last @
/// counts.
std::string hideUser(std::string_view url, bool hasScheme) {
  const std::size_t at = url.rfind('@');
  if (at == kNowhere) return std::string(url);
  const std::size_t stop = url.substr(0, at).find_first_of(":/ ");
  const bool hasPassword = stop != kNowhere && url[stop] == ':';
  if (!hasPassword && (stop != kNowhere || !hasScheme))
    return std::string(url);  // a path, or an e-mail address
  return std::string(url.substr(0, hasPassword ? stop + 1 : 0)).append(kMask).append(url.substr(at));
}

std::string hideUsers(std::string_view text) {
  std::string shown;
  for (bool hasScheme = false;; hasScheme = true) {
    const std::size_t next = text.find("://");
    shown += hideUser(text.substr(0, next), hasScheme);
    if (next == kNowhere) return shown;
    shown += "://";
    text.remove_prefix(next + 3);
  }
}

/// As in a query, or a database's connection string.
std::string hideParameters(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const std::string_view part = text.substr(0, text.find_first_of("?&; "));
    const std::size_t equals = part.find('=');
    const bool hides = equals != kNowhere && namesACredential(part.substr(0, equals));
    std::size_t end = hides ? text.find_first_of("&; ") : part.size();
    if (hides && part.substr(equals).starts_with("='")) end = text.find('\'', equals + 2);
    end = std::min(end, text.size());
    shown.append(hides ? part.substr(0, equals + 1) : part)
        .append(hides ? kMask : "")
        .append(text.substr(end, 1));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return shown;
}

}  // namespace

std::string hideCredentials(std::string_view name, std::string_view value) {
  return namesACredential(name) && !value.empty() ? std::string(kMask) : hideParameters(hideUsers(value));
}

}  // namespace seda::sandstorm::core
