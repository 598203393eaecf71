// How the events travel between processes. Each begins with a line that holds its number.
#include <sandstorm/core/core.h>

#include <charconv>

#include "Pipeline.h"

namespace seda::sandstorm::wordcount {
namespace {

/// Takes the text up to `end` off the front of `bytes`.
std::string_view take(std::string_view& bytes, char end) {
  const std::size_t length = bytes.find(end);
  if (length == std::string_view::npos) throw std::invalid_argument("the message is cut short");
  return std::exchange(bytes, bytes.substr(length + 1)).substr(0, length);
}

std::uint64_t takeNumber(std::string_view& bytes, char end) {
  const std::string_view digits = take(bytes, end);
  std::uint64_t number = 0;
  const auto [last, error] = std::from_chars(digits.begin(), digits.end(), number);
  if (last != digits.end() || error != std::errc()) throw std::invalid_argument("the message lacks a number");
  return number;
}

[[maybe_unused]] const bool kChunk = core::registerCodec<Chunk>(
    "wordcount.Chunk", [](const Chunk& chunk) { return std::to_string(chunk.number) + '\n' + chunk.text; },
    [](std::string_view bytes) {
      auto chunk = api::makeEvent<Chunk>();
      chunk->number = takeNumber(bytes, '\n');
      chunk->text = bytes;
      return chunk;
    });

[[maybe_unused]] const bool kCounts = core::registerCodec<Counts>(
    "wordcount.Counts",
    [](const Counts& counts) {
      std::string bytes = std::to_string(counts.chunk) + '\n';
      for (const auto& entry : counts.words.entries())
        bytes.append(std::to_string(entry.count) + ' ').append(counts.words.wordOf(entry)) += '\n';
      return bytes;
    },
    [](std::string_view bytes) {
      auto counts = api::makeEvent<Counts>();
      counts->chunk = takeNumber(bytes, '\n');
      while (!bytes.empty()) {
        const std::uint64_t count = takeNumber(bytes, ' ');
        counts->words.add(take(bytes, '\n'), count);
      }
      return counts;
    });

[[maybe_unused]] const bool kEnd = core::registerCodec<EndOfFile>(
    "wordcount.EndOfFile", [](const EndOfFile& end) { return std::to_string(end.chunks) + '\n'; },
    [](std::string_view bytes) { return api::makeEvent<EndOfFile>(takeNumber(bytes, '\n')); });

}  // namespace

}  // namespace seda::sandstorm::wordcount
