#pragma once

#include <filesystem>

#include "Page.h"

namespace haboob {

/// The file name that a decoded URL path means, from the root and with a leading slash. Nullopt if it has a
/// null byte or climbs above the root. A path that ends in a slash keeps it.
std::optional<std::string> normalise(std::string_view path);

/// Whether a file or folder on the way begins with a dot. `.well-known` does not count.
bool isHidden(std::string_view name);

/// Reads the files under rootDir, and no others. Any thread may call it, and it blocks.
class DocumentRoot {
 public:
  struct Found {
    int status = 200;  ///< Or 301 for a directory, 403, 404, 500 or 503.
    PagePtr page{};
    std::string trouble{};  ///< For the log.
  };

  /// Files of up to `largestHeld` bytes are read whole, and others opened for streaming.
  DocumentRoot(std::filesystem::path directory, std::int64_t largestHeld, bool servesDotFiles)
      : directory_(std::move(directory)), largestHeld_(largestHeld), servesDotFiles_(servesDotFiles) {}

  /// `name` is normalised. It gives `known` back, which may be null, if that is still right.
  [[nodiscard]] Found find(const std::string& name, const PagePtr& known) const;

 private:
  /// Nullopt if the file changed while it was read.
  [[nodiscard]] std::optional<Found> tryToFind(const std::string& name, const PagePtr& known) const;

  const std::filesystem::path directory_;
  const std::int64_t largestHeld_;
  const bool servesDotFiles_;
};

}  // namespace haboob
