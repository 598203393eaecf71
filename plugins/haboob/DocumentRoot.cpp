#include "DocumentRoot.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <thread>

namespace haboob {
namespace {

using namespace std::chrono_literals;

constexpr auto kKernelTick = 20ms;
constexpr int kReadsOfAChangingFile = 5;

/// File times move in ticks of the kernel's clock, or in whole seconds on some file systems.
bool isWithinATick(std::chrono::nanoseconds time) {
  const auto tick = time % 1s == 0s ? 2000ms : kKernelTick;
  return std::chrono::abs(std::chrono::system_clock::now().time_since_epoch() - time) < tick;
}

/// Throws std::system_error, unless a file that `mayBeMissing` is.
class OpenFile {
 public:
  OpenFile(int directory, const std::string& path, int flags, bool mayBeMissing = false)
      : number_(openat(directory, path.c_str(), flags | O_CLOEXEC)) {
    check(number_ >= 0 || (mayBeMissing && errno == ENOENT));
  }
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile() {
    if (number_ >= 0) close(number_);
  }

  [[nodiscard]] int get() const { return number_; }
  int release() { return std::exchange(number_, -1); }

  /// A path that leads to this very file, whatever is renamed meanwhile.
  [[nodiscard]] std::string link() const { return "/proc/self/fd/" + std::to_string(number_); }

  /// Where the file really is, with a slash at the end.
  [[nodiscard]] std::string place() const {
    std::array<char, PATH_MAX> path;
    const ssize_t size = readlink(link().c_str(), path.data(), path.size());
    if (size <= 0 && errno == ENOENT)
      throw std::system_error(ENOSYS, std::generic_category(), "/proc is not mounted");
    check(size > 0);
    return std::string(path.data(), static_cast<std::size_t>(size)) + (size > 1 ? "/" : "");
  }

  [[nodiscard]] struct stat status() const {
    struct stat status{};
    check(fstat(number_, &status) == 0);
    return status;
  }

  /// It has fewer bytes if the file has shrunk.
  [[nodiscard]] core::BufferElement::Bytes read(std::size_t size) const {
    core::BufferElement::Bytes bytes(size);
    for (std::size_t done = 0; done < bytes.size();) {
      const ssize_t count = ::read(number_, &bytes[done], bytes.size() - done);
      check(count >= 0 || errno == EINTR);
      if (count == 0) bytes.resize(done);
      done += static_cast<std::size_t>(std::max<ssize_t>(count, 0));
    }
    return bytes;
  }

 private:
  static void check(bool succeeded) {
    if (!succeeded) throw std::system_error(errno, std::generic_category());
  }

  int number_;
};

Page::Version versionOf(const struct stat& status) {
  const auto time = [](const timespec& at) {
    return std::chrono::seconds(std::clamp<std::int64_t>(at.tv_sec, 0, 9'000'000'000)) +
           std::chrono::nanoseconds(at.tv_nsec);
  };
  return {status.st_dev, status.st_ino, status.st_size, time(status.st_mtim), time(status.st_ctim)};
}

int statusFor(int error) {
  if (error == ENOENT || error == ENOTDIR || error == ENAMETOOLONG || error == ELOOP) return 404;
  if (error == EACCES || error == EPERM) return 403;
  return error == EMFILE || error == ENFILE || error == ENOMEM ? 503 : 500;
}

}  // namespace

std::optional<std::string> normalise(std::string_view path) {
  if (!path.starts_with('/') || path.contains('\0')) return std::nullopt;
  if (!path.contains("/.") && !path.contains("//")) return std::string(path);
  const std::string relative = std::filesystem::path("." + std::string(path)).lexically_normal();
  if (relative == ".." || relative.starts_with("../")) return std::nullopt;
  return relative == "." || relative == "./" ? "/" : "/" + relative;
}

bool isHidden(std::string_view name) {
  for (std::size_t dot = name.find("/."); dot != std::string_view::npos; dot = name.find("/.", dot + 1)) {
    if (name.substr(dot, name.find('/', dot + 1) - dot) != "/.well-known") return true;
  }
  return false;
}

std::optional<DocumentRoot::Found> DocumentRoot::tryToFind(const std::string& name,
                                                           const PagePtr& known) const {
  // The kernel follows the links, and then says where they have led. O_PATH has no effect on what it opens.
  const OpenFile root(AT_FDCWD, directory_, O_PATH | O_DIRECTORY);
  const OpenFile found(root.get(), "." + name, O_PATH, true);
  if (found.get() < 0) return Found{.status = 404};
  const std::string top = root.place();
  const std::string place = found.place();
  if (!place.starts_with(top) || (!servesDotFiles_ && isHidden(place.substr(top.size() - 1))))
    return Found{.status = 404};
  const struct stat status = found.status();
  if (!S_ISREG(status.st_mode)) return Found{.status = S_ISDIR(status.st_mode) ? 301 : 404};

  Page::Version version = versionOf(status);
  if (known && known->version == version && !known->mayMissAChange) return Found{.page = known};
  OpenFile file(AT_FDCWD, found.link(), O_RDONLY);
  const bool fresh = isWithinATick(version.changed);
  if (version.size > largestHeld_) {
    if (fresh) std::this_thread::sleep_for(kKernelTick);  // so that the next write has another time
    FileWatch watch(file.get(), status);
    const auto page =
        std::make_shared<Page>(version, name, nullptr, aDisk::AFile::adopt(file.release(), name, nullptr));
    page->watch = std::move(watch);
    return Found{.page = page};
  }

  auto bytes = std::make_shared<core::BufferElement>(file.read(static_cast<std::size_t>(version.size)));
  if (versionOf(file.status()) != version) return std::nullopt;
  version.size = static_cast<std::int64_t>(bytes->size);
  const auto page = std::make_shared<Page>(version, name, std::move(bytes), nullptr);
  page->mayMissAChange = fresh;
  return Found{.page = page};
}

DocumentRoot::Found DocumentRoot::find(const std::string& name, const PagePtr& known) const try {
  if (!servesDotFiles_ && isHidden(name)) return {.status = 404};
  for (int tries = 0; tries < kReadsOfAChangingFile; ++tries) {
    if (std::optional<Found> found = tryToFind(name, known)) return *std::move(found);
  }
  return {.status = 503};
} catch (const std::system_error& error) {
  const int status = statusFor(error.code().value());
  return {.status = status,
          .trouble = status >= 500 ? "cannot read " + http::encodePath(name) + ": " + error.what() : ""};
}

}  // namespace haboob
