#pragma once

#include <sandstorm/lib/io/Descriptor.h>

#include <cstdint>
#include <functional>
#include <span>

namespace seda::sandstorm::lib::io {

/// Reads what the kernel has in memory of `into`, from `offset` or, if that is -1, the file's position.
/// Returns as read() does, and never waits for a disk.
ssize_t readIfCached(int file, std::span<std::uint8_t> into, std::int64_t offset);

/// A part of a regular file, to be sent with no copy. Positions count from its start. Threads may share one.
struct FileRange {
  /// Whether sending these bytes would need no disk. It looks at samples, so it can be wrong.
  [[nodiscard]] bool isCached(std::size_t position, std::size_t count) const;

  /// Waits until the kernel has had these bytes in memory, or cannot get them.
  void load(std::size_t position, std::size_t count) const;

  Descriptor file;
  std::int64_t start = 0;
  std::size_t size = 0;
  std::function<void(std::function<void()>)> runOnDiskThread;
};

}  // namespace seda::sandstorm::lib::io
