#include "DocumentRoot.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <climits>

namespace haboob {
namespace {

using namespace std::chrono_literals;

/// File times move in ticks of the kernel's clock, or in whole seconds on some file systems.
bool isWithinATick(std::chrono::nanoseconds time) {
  const auto tick = time % 1s == 0s ? 2000ms : 20ms;
  return std::chrono::abs(std::chrono::system_clock::now().time_since_epoch() - time) < tick;
}

/// Throws std::system_error.
class OpenFile {
 public:
  OpenFile(int directory, const std::string& path, int flags)
      : number_(openat(directory, path.c_str(), flags | O_CLOEXEC)) {
    check(number_ >= 0);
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
    struct stat status {};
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
  if (!path.starts_with('/') || path.find('\0') != std::string_view::npos) return std::nullopt;
  if (path.find("/.") == std::string_view::npos && path.find("//") == std::string_view::npos)
    return std::string(path);
  const std::string relative = std::filesystem::path("." + std::string(path)).lexically_normal();
  if (relative == ".." || relative.starts_with("../")) return std::nullopt;
  return relative == "." || relative == "./" ? "/" : "/" + relative;
}

DocumentRoot::Found DocumentRoot::find(const std::string& name, const PagePtr& known) const try {
  // The kernel follows the links, and then says where they have led. O_PATH has no effect on what it opens.
  const OpenFile root(AT_FDCWD, directory_, O_PATH | O_DIRECTORY);
  const OpenFile found(root.get(), "." + name, O_PATH);
  if (!found.place().starts_with(root.place())) return {.status = 404};
  const struct stat status = found.status();
  if (!S_ISREG(status.st_mode)) return {.status = S_ISDIR(status.st_mode) ? 301 : 404};

  Page::Version version = versionOf(status);
  if (known && known->version == version && !known->mayMissAChange) return {.page = known};
  OpenFile file(AT_FDCWD, found.link(), O_RDONLY);
  if (version.size > largestHeld_)
    return {.page = std::make_shared<Page>(version, name, nullptr,
                                           aDisk::AFile::adopt(file.release(), name, nullptr))};

  const bool fresh = isWithinATick(version.changed);
  auto bytes = std::make_shared<core::BufferElement>(file.read(static_cast<std::size_t>(version.size)));
  version.size = static_cast<std::int64_t>(bytes->size);
  const auto page = std::make_shared<Page>(version, name, std::move(bytes), nullptr);
  page->mayMissAChange = fresh;
  return {.page = page};
} catch (const std::system_error& error) {
  const int status = statusFor(error.code().value());
  return {.status = status,
          .trouble = status >= 500 ? "cannot read " + http::encodePath(name) + ": " + error.what() : ""};
}

}  // namespace haboob
