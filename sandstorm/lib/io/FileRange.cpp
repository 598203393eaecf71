#include <sandstorm/lib/io/FileRange.h>
#include <sys/uio.h>

#include <algorithm>
#include <array>

namespace seda::sandstorm::lib::io {
namespace {

/// The kernel reads ahead by at least this much, so that is how a file comes to be cached.
constexpr std::size_t kReadAheadSize = 128 * 1024;

}  // namespace

ssize_t readIfCached(int file, std::span<std::uint8_t> into, std::int64_t offset) {
  const iovec part{into.data(), into.size()};
  return preadv2(file, &part, 1, offset, RWF_NOWAIT);
}

bool FileRange::isCached(std::size_t position, std::size_t count) const {
  std::array<std::uint8_t, 1> sample{};
  for (std::size_t at = 0; at < count + kReadAheadSize - 1; at += kReadAheadSize) {
    const auto offset = start + static_cast<std::int64_t>(position + std::min(at, count - 1));
    if (readIfCached(file.get(), sample, offset) < 0) return false;
  }
  return true;
}

void FileRange::load(std::size_t position, std::size_t count) const {
  std::array<char, kReadAheadSize / 2> ignored;
  for (const std::size_t end = position + count; position < end;) {
    const ssize_t got = pread(file.get(), ignored.data(), std::min(ignored.size(), end - position),
                              start + static_cast<std::int64_t>(position));
    if (got <= 0) return;
    position += static_cast<std::size_t>(got);
  }
}

}  // namespace seda::sandstorm::lib::io
