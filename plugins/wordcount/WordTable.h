#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace seda::sandstorm::wordcount {

/// What separates words: the C locale's white space, as for `wc -w` and `tr '[:space:]'`.
constexpr bool isSpace(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

/// Counts by word. It is three flat arrays, so making and freeing one for each chunk of text costs a few
/// allocations, where a node-based map would cost one for each word.
class WordTable {
 public:
  struct Entry {
    std::size_t hash;
    std::size_t start;
    std::size_t length;
    std::uint64_t count;
  };

  void add(std::string_view word, std::uint64_t count = 1) {
    add(word, std::hash<std::string_view>()(word), count);
  }

  void merge(const WordTable& other) {
    for (const Entry& entry : other.entries_) add(other.wordOf(entry), entry.hash, entry.count);
  }

  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }
  [[nodiscard]] std::string_view wordOf(const Entry& entry) const {
    return {text_.data() + entry.start, entry.length};
  }

 private:
  void add(std::string_view word, std::size_t hash, std::uint64_t count) {
    if (2 * entries_.size() >= slots_.size()) grow();
    std::size_t slot = hash & (slots_.size() - 1);
    for (; slots_[slot] != 0; slot = (slot + 1) & (slots_.size() - 1)) {
      Entry& entry = entries_[slots_[slot] - 1];
      if (entry.hash == hash && wordOf(entry) == word) {
        entry.count += count;
        return;
      }
    }
    entries_.push_back({hash, text_.size(), word.size(), count});
    text_ += word;
    slots_[slot] = entries_.size();
  }

  void grow() {
    slots_.assign(std::max<std::size_t>(4096, 2 * slots_.size()), 0);
    for (std::size_t i = 0; i < entries_.size(); ++i) {
      std::size_t slot = entries_[i].hash & (slots_.size() - 1);
      while (slots_[slot] != 0) slot = (slot + 1) & (slots_.size() - 1);
      slots_[slot] = i + 1;
    }
  }

  std::string text_;
  std::vector<Entry> entries_;
  std::vector<std::size_t> slots_;  ///< Open addressing: an index into entries_ plus 1, or 0 if free.
};

}  // namespace seda::sandstorm::wordcount
