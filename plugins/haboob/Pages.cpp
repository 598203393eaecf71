// The dynamic pages that come with Haboob.
#include <strings.h>

#include <array>
#include <charconv>

#include "Haboob.h"

namespace haboob {

/// Shows the request.
class TestPage final : public http::httpRequestHandlerIF {
 public:
  http::ResponsePtr handleRequest(const http::httpRequest& request) override {
    std::string shown = request.toString() + "\n";
    if (!request.getQueryString().empty())
      shown.append("Query: ").append(request.getQueryString()).append("\n");
    for (const auto& [name, value] : request.getHeaders()) {
      // A script must not learn from this page what the browser keeps from it.
      const bool secret = std::any_of(kSecrets.begin(), kSecrets.end(), [&](std::string_view each) {
        // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the sizes are equal
        return name.size() == each.size() && strncasecmp(name.data(), each.data(), name.size()) == 0;
      });
      shown.append(name).append(": ").append(secret ? "(hidden)" : value).append("\n");
    }
    shown += "\nA body of " + std::to_string(request.getBody().size()) + " bytes.";
    return api::makeEvent<http::httpOKResponse>(
        "text/html; charset=utf-8",
        "<!doctype html>\n<title>Test page</title>\n<h1>Your request</h1>\n<pre>" + http::escapeHtml(shown) +
            "</pre>\n");
  }

 private:
  static constexpr std::array<std::string_view, 3> kSecrets = {"Cookie", "Authorization",
                                                               "Proxy-Authorization"};
};

/// Counts the primes below `n`, slowly: a page that is easy to overload.
class PrimesPage final : public http::httpRequestHandlerIF {
 public:
  http::ResponsePtr handleRequest(const http::httpRequest& request) override {
    const std::string text = request.getQuery("n").value_or("100000");
    int bound = 0;
    const auto parsed = std::from_chars(text.data(), text.data() + text.size(), bound);
    if (parsed.ec != std::errc() || parsed.ptr != text.data() + text.size() || bound < 0 || bound > 1'000'000)
      return api::makeEvent<http::httpBadRequestResponse>(request, "n must be a number from 0 to 1000000.");
    int primes = 0;
    for (int candidate = 2; candidate < bound; ++candidate) primes += isPrime(candidate) ? 1 : 0;
    return api::makeEvent<http::httpOKResponse>(
        "text/plain; charset=utf-8",
        "There are " + std::to_string(primes) + " primes below " + std::to_string(bound) + ".\n");
  }

 private:
  static bool isPrime(int number) {
    for (int divisor = 2; divisor * divisor <= number; ++divisor) {
      if (number % divisor == 0) return false;
    }
    return true;
  }
};

}  // namespace haboob

SANDSTORM_PLUGIN_CLASS(haboob::TestPage, "seda.apps.Haboob.hdapi.test.Test")
SANDSTORM_PLUGIN_CLASS(haboob::PrimesPage, "haboob.Primes")
