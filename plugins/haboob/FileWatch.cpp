#include "FileWatch.h"

#include <tuple>
#include <utility>

namespace haboob {
namespace {

bool differ(const timespec& one, const timespec& other) {
  return one.tv_sec != other.tv_sec || one.tv_nsec != other.tv_nsec;
}

auto linksAndRightsOf(const struct stat& status) {
  return std::tuple(status.st_nlink, status.st_mode, status.st_uid, status.st_gid);
}

}  // namespace

FileWatch::FileWatch(int descriptor, const struct stat& status)
    : descriptor_(descriptor), status_(status), place_(place()) {}

std::filesystem::path FileWatch::place() const {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(descriptor_), ignored);
}

bool FileWatch::hasBeenWritten() {
  struct stat now{};
  if (fstat(descriptor_, &now) != 0 || now.st_size != status_.st_size || differ(now.st_mtim, status_.st_mtim))
    return true;
  if (!differ(now.st_ctim, status_.st_ctim)) return false;
  // A writer may have put the modification time back, as `cp -p` does. But the change time also moves when a
  // file is renamed, or another takes its name, and then its bytes are still good.
  const std::filesystem::path before = std::exchange(place_, place());
  return linksAndRightsOf(std::exchange(status_, now)) == linksAndRightsOf(now) && before == place_;
}

}  // namespace haboob
