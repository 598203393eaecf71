#include <sandstorm/api/internal/Secrets.h>
#include <sandstorm/core/base/NearestName.h>

#include <algorithm>
#include <cctype>
#include <numeric>

namespace seda::sandstorm::core {
namespace {

constexpr std::size_t kLongestCompared = 128;
constexpr std::size_t kMostSuggestions = 3;

int lower(char c) { return std::tolower(static_cast<unsigned char>(c)); }

/// Levenshtein distance, ignoring letter case.
std::size_t editDistance(std::string_view left, std::string_view right) {
  left = left.substr(0, kLongestCompared);
  right = right.substr(0, kLongestCompared);
  std::vector<std::size_t> row(right.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : left) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t replaced = diagonal + (lower(c) == lower(right[j - 1]) ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

std::string_view lastPart(std::string_view name) { return name.substr(name.rfind('.') + 1); }

}  // namespace

std::string didYouMean(std::string_view name, const std::vector<std::string>& known) {
  const std::size_t tolerance = std::max<std::size_t>(2, lastPart(name).size() / 3);
  std::vector<std::pair<std::size_t, std::string_view>> near;
  for (const std::string& candidate : known) {
    if (editDistance(lastPart(name), lastPart(candidate)) <= tolerance) {
      near.emplace_back(editDistance(name, candidate), candidate);
    }
  }
  std::sort(near.begin(), near.end());
  near.erase(std::unique(near.begin(), near.end()), near.end());
  near.resize(std::min(near.size(), kMostSuggestions));

  std::string text;
  for (const auto& suggestion : near)
    text.append(text.empty() ? "; did you mean " : " or ").append(suggestion.second);
  return text.empty() ? text : text + "?";
}

std::string nearestName(std::string_view name, const std::vector<std::string>& known) {
  return *std::min_element(known.begin(), known.end(), [&](const auto& left, const auto& right) {
    return editDistance(name, left) < editDistance(name, right);
  });
}

std::string quote(std::string_view given) {
  const std::string text = api::secrets::hide(std::string(given));
  std::size_t shown = std::min(text.size(), kLongestCompared);
  while (shown > 0 && shown < text.size() && (text[shown] & 0xC0) == 0x80) --shown;  // not within a character
  std::string result(text.substr(0, shown));
  std::replace_if(result.begin(), result.end(), [](unsigned char c) { return c < ' '; }, '?');
  return "'" + result + (shown < text.size() ? "...'" : "'");
}

}  // namespace seda::sandstorm::core
