#pragma once

#include <sys/stat.h>

#include <filesystem>

namespace haboob {

/// Tells whether an open file has been written to. For one thread at a time.
class FileWatch {
 public:
  /// The descriptor stays the caller's, and must stay open. `status` is what the file must keep.
  FileWatch(int descriptor, const struct stat& status);

  /// True also if it cannot be told.
  bool hasBeenWritten();

 private:
  [[nodiscard]] std::filesystem::path place() const;

  int descriptor_;
  struct stat status_;
  std::filesystem::path place_;
};

}  // namespace haboob
