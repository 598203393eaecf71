// Overwriting a file that is mapped crashes the process, and `dlopen` never loads one path twice. So plugins
// are loaded from copies, such as
//
//   /tmp/sandstorm-1000/3fa90c12d54e7b68.copy/usr/lib/shop/libshop.so
//
// The name in the middle follows from the rest and from the contents, so processes share a copy. It outlasts
// them, for core dumps and `perf report`. Beside it are links to all that stands beside the original, for
// `$ORIGIN`.
#pragma once

#include <sandstorm/core/spi/Change.h>

#include <filesystem>
#include <memory>
#include <string>

namespace seda::sandstorm::core {

/// Empty if it cannot be read.
std::string bytesOf(const std::filesystem::path& file);

struct PrivateCopy {
  /// `file` is absolute. Throws std::system_error if no directory can take the copy.
  static PrivateCopy make(const std::filesystem::path& file, const std::string& contents);

  /// Null if the build has no copy.
  static std::shared_ptr<void> holdOf(const Build& build);

  /// The end of a copy's path, or all of any other. It allocates nothing.
  static const char* originalOf(const char* path) noexcept;

  std::string path;
  std::shared_ptr<void> hold;  ///< It is not cleared away while any process has one.
};

}  // namespace seda::sandstorm::core
