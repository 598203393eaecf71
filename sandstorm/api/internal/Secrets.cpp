#include <sandstorm/api/internal/Secrets.h>

#include <atomic>
#include <mutex>
#include <set>
#include <shared_mutex>

namespace seda::sandstorm::api::secrets {
namespace {

constexpr std::size_t kLeastUnmistakable = 8;

/// One secret may hold another.
struct LongestFirst {
  bool operator()(const std::string& one, const std::string& other) const {
    return one.size() != other.size() ? one.size() > other.size() : one < other;
  }
};

struct Known {
  std::shared_mutex mutex;
  std::set<std::string, LongestFirst> secrets;
};

constinit std::atomic<bool> anyKnown{false};

/// Never destroyed: a static object's destructor may log.
Known& known() {
  static auto* const instance = new Known;
  return *instance;
}

bool isInWord(const std::string& text, std::size_t at) {
  return at < text.size() && std::isalnum(static_cast<unsigned char>(text[at])) != 0;
}

}  // namespace

void add(const std::string& secret) {
  if (secret.empty()) return;
  const std::lock_guard lock(known().mutex);
  known().secrets.insert(secret);
  anyKnown = true;
}

std::string hide(std::string text) {
  if (!anyKnown) return text;
  const std::shared_lock lock(known().mutex);
  for (const std::string& secret : known().secrets) {
    std::string hidden;
    std::size_t done = 0;
    for (std::size_t at = text.find(secret); at != std::string::npos;
         at = text.find(secret, std::max(at + 1, done))) {
      if (secret.size() < kLeastUnmistakable &&
          (isInWord(text, at - 1) || isInWord(text, at + secret.size())))
        continue;
      hidden.append(text, done, at - done).append(kMask);
      done = at + secret.size();
    }
    if (done > 0) text = hidden.append(text, done);
  }
  return text;
}

}  // namespace seda::sandstorm::api::secrets
