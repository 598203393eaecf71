#include <fcntl.h>
#include <sandstorm/core/loader/PrivateCopy.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <format>
#include <fstream>
#include <ranges>
#include <sstream>
#include <vector>

namespace seda::sandstorm::core {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kUnusedCopiesKept = 32;
constexpr std::string_view kMark = ".copy";
constexpr std::size_t kHashDigits = 16;

[[noreturn]] void failToCopy(const fs::path& path, int error) {
  throw std::system_error(error, std::generic_category(), path.string());
}

/// Null if it cannot be had.
std::shared_ptr<void> lockDirectory(const fs::path& directory, int how) {
  const int descriptor = open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  if (descriptor < 0) return nullptr;
  std::shared_ptr<void> lock(new int(descriptor), [](const int* held) {
    close(*held);
    delete held;
  });
  while (flock(descriptor, how) != 0) {
    if (errno != EINTR) return nullptr;
  }
  return lock;
}

/// Code is run from it, so nobody else may be able to write there.
void prepareStore(const fs::path& store) {
  std::error_code ignored;
  create_directories(store.parent_path(), ignored);
  struct stat status{};
  struct statvfs mount{};
  if ((mkdir(store.c_str(), S_IRWXU) != 0 && errno != EEXIST) || lstat(store.c_str(), &status) != 0 ||
      statvfs(store.c_str(), &mount) != 0)
    failToCopy(store, errno);
  if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0)
    failToCopy(store.string() + " is not this user's alone", EPERM);
  if ((mount.f_flag & ST_NOEXEC) != 0) failToCopy(store.string() + " is mounted noexec", EPERM);
}

void clearUnusedCopies(const fs::path& store) {
  std::vector<std::pair<fs::file_time_type, fs::path>> unused;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(store)) {
    if (lockDirectory(entry, LOCK_EX | LOCK_NB)) unused.emplace_back(entry.last_write_time(ignored), entry);
  }
  std::ranges::sort(unused, std::greater());
  for (const auto& [time, path] : unused | std::views::drop(kUnusedCopiesKept)) remove_all(path, ignored);
}

/// How many directories above its own the library may look into. What it finds may look one further.
int reachOfOrigin(std::string_view contents) {
  int reach = 0;
  for (const std::string_view token : {"$ORIGIN", "${ORIGIN}"}) {
    for (auto at = contents.find(token); at != std::string_view::npos; at = contents.find(token, at + 1)) {
      int steps = 1;
      for (auto rest = contents.substr(at + token.size()); rest.starts_with("/.."); rest.remove_prefix(3))
        ++steps;
      reach = std::max(reach, steps);
    }
  }
  return reach;
}

void linkSurroundings(const fs::path& file, const fs::path& entry, int reach) {
  for (fs::path directory = file.parent_path(); reach-- >= 0; directory = directory.parent_path()) {
    std::error_code error;
    std::error_code taken;
    for (fs::directory_iterator each(directory, error); !error && each != fs::directory_iterator();
         each.increment(error))
      create_symlink(each->path(), entry / each->path().relative_path(), taken);
    if (!directory.has_relative_path()) break;
  }
}

PrivateCopy copyInto(const fs::path& store, const fs::path& file, const std::string& contents) {
  prepareStore(store);
  const std::shared_ptr<void> alone = lockDirectory(store, LOCK_EX);
  if (!alone) failToCopy(store, errno);
  const fs::path entry =
      store / std::format("{:016x}{}", std::hash<std::string>()(contents) * 31 + hash_value(file), kMark);
  const fs::path copy = entry / file.relative_path();
  if (bytesOf(copy) != contents) {
    clearUnusedCopies(store);
    create_directories(copy.parent_path());
    remove(copy);
    if (!std::ofstream(copy, std::ios::binary).write(contents.data(), std::ssize(contents)).flush()) {
      const int error = errno;
      remove_all(entry);
      failToCopy(copy, error);
    }
  }
  linkSurroundings(file, entry, reachOfOrigin(contents));
  last_write_time(entry, fs::file_time_type::clock::now());
  return {copy, lockDirectory(entry, LOCK_SH)};
}

class KeptCopy final : public KeptBuild {
 public:
  explicit KeptCopy(const Build& build)
      : build_(build),
        hold_(PrivateCopy::holdOf(build)),
        file_(::open(build.copy.c_str(), O_RDONLY | O_CLOEXEC)) {}
  KeptCopy(const KeptCopy&) = delete;
  KeptCopy& operator=(const KeptCopy&) = delete;
  ~KeptCopy() override {
    if (file_ >= 0) close(file_);
  }

  [[nodiscard]] bool isOpen() const { return hold_ && file_ >= 0; }

  void restore() const noexcept override try {
    if (access(build_.copy.c_str(), R_OK) != 0)
      hold_ = PrivateCopy::make(build_.file, bytesOf(std::format("/proc/self/fd/{}", file_))).hold;
  } catch (const std::exception&) {  // whoever needs it will say that it has gone
  }

 private:
  const Build build_;
  mutable std::shared_ptr<void> hold_;
  const int file_;
};

}  // namespace

std::string bytesOf(const fs::path& file) {
  std::ostringstream found;
  found << std::ifstream(file, std::ios::binary).rdbuf();
  return std::move(found).str();
}

PrivateCopy PrivateCopy::make(const fs::path& file, const std::string& contents) {
  const char* temporary = secure_getenv("TMPDIR");
  const char* home = secure_getenv("HOME");
  const fs::path first = temporary != nullptr && *temporary == '/' ? temporary : "/tmp";
  try {
    return copyInto(first / std::format("sandstorm-{}", geteuid()), file, contents);
  } catch (const std::system_error&) {
    if (home == nullptr || *home != '/') throw;
    return copyInto(fs::path(home) / ".cache/sandstorm/plugins", file, contents);
  }
}

const char* PrivateCopy::originalOf(const char* path) noexcept {
  for (const auto part : std::string_view(path) | std::views::split('/')) {
    if (part.size() == kHashDigits + kMark.size() && std::string_view(part).ends_with(kMark))
      return part.end();
  }
  return path;
}

std::shared_ptr<void> PrivateCopy::holdOf(const Build& build) {
  if (build.copy == build.file || !build.copy.ends_with(build.file)) return nullptr;
  return lockDirectory(build.copy.substr(0, build.copy.size() - build.file.size()), LOCK_SH);
}

std::shared_ptr<const KeptBuild> keepBuild(const Build& build) {
  auto kept = std::make_shared<KeptCopy>(build);
  return kept->isOpen() ? kept : nullptr;
}

}  // namespace seda::sandstorm::core
