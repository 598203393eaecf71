#include <sandstorm/lib/aDisk/AFileRequest.h>

#include <array>
#include <mutex>

namespace seda::sandstorm::lib::aDisk {
namespace {

/// Threads may give one request to several files, and a mutex of its own would keep it from being copied.
std::mutex& mutexOf(const AFileRequest* request) {
  static constinit std::array<std::mutex, 61> mutexes;
  return mutexes.at(reinterpret_cast<std::uintptr_t>(request) % mutexes.size());
}

}  // namespace

std::shared_ptr<AFile> AFileRequest::getFile() const {
  const std::lock_guard lock(mutexOf(this));
  return file_.lock();
}

void AFileRequest::setFile(const std::weak_ptr<AFile>& file) {
  const std::lock_guard lock(mutexOf(this));
  file_ = file;
}

}  // namespace seda::sandstorm::lib::aDisk
