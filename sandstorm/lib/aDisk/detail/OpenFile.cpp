#include <fcntl.h>
#include <sandstorm/api/EventPool.h>
#include <sandstorm/api/SourceIF.h>
#include <sandstorm/core/CompletionQueue.h>
#include <sandstorm/lib/aDisk/detail/OpenFile.h>
#include <sys/stat.h>

#include <filesystem>

namespace seda::sandstorm::lib::aDisk::detail {
namespace {

/// After this many requests, other files get a turn.
constexpr int kRequestsInATurn = 8;

/// Above this weight of waiting requests a file pauses the stages that add to them, until half is left.
constexpr std::size_t kCapacity = 16 << 20;
constexpr std::size_t kLeastWeight = kCapacity / 2048;

/// A larger read would keep its caller for too long.
constexpr std::size_t kLargestReadAtOnce = 1 << 20;

bool isRegular(int file) {
  struct stat status{};
  return fstat(file, &status) == 0 && S_ISREG(status.st_mode);
}

std::size_t weightOf(const AFileRequest& request) { return std::max(request.getHeldBytes(), kLeastWeight); }

}  // namespace

OpenFile::OpenFile(std::shared_ptr<DiskPool> pool, io::Descriptor file, std::string name, api::SinkPtr compQ)
    : Endpoint(pool->reactor()),
      pool_(std::move(pool)),
      name_(std::move(name)),
      compQ_(std::move(compQ)),
      access_(fcntl(file.get(), F_GETFL) & O_ACCMODE),
      isRegular_(isRegular(file.get())),
      file_(std::move(file)) {}

void OpenFile::setFace(const std::shared_ptr<AFile>& face) {
  face_ = face;
  setOwner(face);
}

AFileStat OpenFile::stat() {
  const io::Guard guard(*this);
  if (!file_) throw api::SinkClosedException(name_ + " is closed");
  struct stat status{};
  if (fstat(file_.get(), &status) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot examine " + name_);
  return {S_ISDIR(status.st_mode), access_ != O_WRONLY, access_ != O_RDONLY, status.st_size};
}

io::FileRange OpenFile::range(std::int64_t offset, std::int64_t size) {
  if (offset < 0 || size < 0 || size > INT64_MAX - offset)
    throw std::invalid_argument("no file has " + std::to_string(size) + " bytes at " +
                                std::to_string(offset));
  if (!isRegular_ || access_ == O_WRONLY)
    throw std::invalid_argument(name_ + " is not a regular file that is open for reading");
  const io::Guard guard(*this);
  if (closed_ || !file_) throw api::SinkClosedException(name_ + " is closed");
  io::Descriptor copy(fcntl(file_.get(), F_DUPFD_CLOEXEC, 0));
  if (!copy) throw std::system_error(errno, std::generic_category(), "cannot send " + name_);
  return {std::move(copy), offset, static_cast<std::size_t>(size),
          [pool = pool_](std::function<void()> work) {
            pool->run([work = std::move(work)] {
              work();
              return false;
            });
          }};
}

OpenFile::RequestPtr OpenFile::checked(const api::EventPtr& event) const {
  const auto reject = [&](const std::string& why) { throw api::BadQueueElementException(why, event); };
  if (const auto* what = api::event_cast<AFileTransferRequest>(event)) {
    const core::BufferElement* buffer = what->getBuffer().get();
    const std::size_t room = buffer != nullptr ? buffer->getBytes().size() : 0;
    if (buffer == nullptr || buffer->offset > room || buffer->size > room - buffer->offset)
      reject("a read or a write needs a buffer that fits its array");
  }
  if (api::event_cast<AFileWriteRequest>(event) != nullptr) {
    if (access_ == O_RDONLY) reject(name_ + " is open for reading only");
  } else if (api::event_cast<AFileReadRequest>(event) == nullptr &&
             api::event_cast<AFileSeekRequest>(event) == nullptr &&
             api::event_cast<AFileFlushRequest>(event) == nullptr &&
             api::event_cast<AFileSyncRequest>(event) == nullptr &&
             api::event_cast<AFileCloseRequest>(event) == nullptr) {
    reject("an AFile takes only a request to read, write, seek, flush, sync or close");
  }
  return std::dynamic_pointer_cast<AFileRequest>(event);
}

void OpenFile::submit(api::EventBatch events) {
  io::List<Submitted> requests;
  bool closes = false;
  for (const api::EventPtr& event : events) {
    if (closes) throw api::SinkClosedException("a request follows the close of " + name_);
    RequestPtr request = checked(event);
    request->setFile(face_);
    requests.push_back({std::move(request), api::RequestContext::of(*event)});
    closes = api::event_cast<AFileCloseRequest>(event) != nullptr;
  }
  {
    io::Guard guard(*this);
    if (closed_) throw api::SinkClosedException(name_ + " is closed");
    closed_ = closes;
    pending_ += static_cast<int>(events.size());
    pool_->outstanding += static_cast<int>(events.size());
    for (const Submitted& each : requests) backlog_ += weightOf(*each.request);
    requests_.splice(requests_.end(), requests);
    if (backlog_ > kCapacity) pauseCaller([this] { return "the file " + name_; }, backlog_ > 4 * kCapacity);
  }
  std::fill(events.begin(), events.end(), nullptr);
}

bool OpenFile::serve(bool mayBlock) {
  RequestPtr request;
  api::RequestContext context;
  Completions completions;
  for (int served = 0;; ++served) {
    {
      const api::RequestContext waiter = std::exchange(context, {});
      io::Guard guard(*this);
      if (request) {
        --pending_;
        --pool_->outstanding;
        const api::SinkPtr sink =
            request->getCompletionQueue() ? request->getCompletionQueue() : compQ_.get(guard);
        const bool isRead = api::event_cast<AFileReadRequest>(request) != nullptr;
        for (api::EventPtr& completion : completions) {
          if (!sink) onUndelivered(guard, *face_.lock(), completion, true);
          post(guard, sink,
               {.event = std::move(completion), .isInput = isRead, .wasRequested = true, .context = waiter});
        }
        guard.release(std::move(request));
      }
      if (requests_.empty() || isHeldBack()) return jobOut_ = false;
      if (served == kRequestsInATurn || (!mayBlock && !completesInQueue(*requests_.front().request)))
        return true;
      request = std::move(requests_.front().request);
      context = std::move(requests_.front().context);
      requests_.pop_front();
      backlog_ -= std::min(backlog_, weightOf(*request));
      if (backlog_ <= kCapacity / 2 || requests_.empty()) resumeStages();
    }
    if (mayBlock) {
      completions = perform(request);
    } else if (std::optional<Completions> read = readFromCache(request)) {
      completions = *std::move(read);
    } else {
      const io::Guard guard(*this);
      backlog_ += weightOf(*request);
      requests_.push_front({std::move(request), std::move(context)});
      return true;
    }
  }
}

/// A sink of the application's own must not be called from within its call of read(), which may hold a lock.
bool OpenFile::completesInQueue(const AFileRequest& request) const {
  const api::SinkPtr& sink = request.getCompletionQueue() ? request.getCompletionQueue() : compQ_.held();
  return dynamic_cast<const api::SourceIF*>(sink.get()) != nullptr ||
         dynamic_cast<const core::detail::CompletionSink*>(sink.get()) != nullptr;
}

/// Nullopt unless it is a read of which all is there. Some kernels cannot tell a miss from the end.
std::optional<OpenFile::Completions> OpenFile::readFromCache(const RequestPtr& request) {
  const auto* what = api::event_cast<AFileReadRequest>(request);
  if (what == nullptr || !isRegular_ || what->getBuffer()->size > kLargestReadAtOnce) return std::nullopt;
  if (what->getOffset() ? !seek(*what->getOffset()) : seekError_ != 0) return std::nullopt;
  const std::span<std::uint8_t> bytes = what->getBuffer()->window();
  const ssize_t count = io::readIfCached(file_.get(), bytes, -1);
  if (count == std::ssize(bytes))
    return Completions{api::makeEvent<AFileIOCompleted>(face_.lock(), request, bytes.size())};
  if (count > 0) lseek(file_.get(), -count, SEEK_CUR);
  return std::nullopt;
}

api::EventPtr OpenFile::failure(const RequestPtr& request, const std::string& action, int error) {
  return api::makeEvent<AFileIOExceptionOccurred>(
      face_.lock(), request,
      std::system_error(error, std::generic_category(), "cannot " + action + " " + name_));
}

bool OpenFile::seek(std::int64_t offset) {
  seekError_ = lseek(file_.get(), offset, SEEK_SET) < 0 ? errno : 0;
  return seekError_ == 0;
}

OpenFile::Completions OpenFile::perform(const RequestPtr& request) {
  if (const auto* what = api::event_cast<AFileTransferRequest>(request)) return transfer(request, *what);
  if (const auto* what = api::event_cast<AFileSeekRequest>(request))
    return seek(what->getOffset()) ? Completions() : Completions{failure(request, "seek in", seekError_)};
  if (api::event_cast<AFileSyncRequest>(request) != nullptr) return sync(request);
  if (api::event_cast<AFileCloseRequest>(request) != nullptr) return closeFile(request);
  return {api::makeEvent<api::SinkFlushedEvent>(face_.lock())};
}

OpenFile::Completions OpenFile::transfer(const RequestPtr& request, const AFileTransferRequest& what) {
  if (what.getOffset()) seek(*what.getOffset());
  if (seekError_ != 0) return {failure(request, "seek in", seekError_)};
  const bool writing = api::event_cast<AFileWriteRequest>(request) != nullptr;
  isSynced_ &= !writing;
  const std::span<std::uint8_t> bytes = what.getBuffer()->window();
  std::size_t done = 0;
  while (done < bytes.size()) {
    const std::span rest = bytes.subspan(done);
    const ssize_t count =
        writing ? write(file_.get(), rest.data(), rest.size()) : read(file_.get(), rest.data(), rest.size());
    if (count == 0 && !writing) break;
    if (count > 0) {
      done += static_cast<std::size_t>(count);
    } else if (const int error = count < 0 ? errno : EIO; error != EINTR) {
      return {failure(request, writing ? "write" : "read", error)};
    }
  }
  Completions completions;
  if (done > 0 || bytes.empty())
    completions.emplace_back(api::makeEvent<AFileIOCompleted>(face_.lock(), request, done));
  if (done < bytes.size()) completions.emplace_back(api::makeEvent<AFileEOFReached>(face_.lock(), request));
  return completions;
}

OpenFile::Completions OpenFile::sync(const RequestPtr& request) {
  if (syncError_ == 0 && !std::exchange(isSynced_, true) && fdatasync(file_.get()) != 0) syncError_ = errno;
  if (syncError_ != 0) return {failure(request, "sync", syncError_)};
  if (mayBeNew_) {
    std::error_code unnamed;  // it may have been moved or deleted since it was opened
    const auto path = std::filesystem::canonical("/proc/self/fd/" + std::to_string(file_.get()), unnamed);
    const io::Descriptor directory(open(path.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    // Some file systems have no such thing, and say so with EINVAL.
    if (const int error = directory && fsync(directory.get()) == 0 ? 0 : errno;
        error != 0 && error != EINVAL && !unnamed)
      return {failure(request, "sync the directory of", error)};
    mayBeNew_ = false;
  }
  return {api::makeEvent<AFileSynced>(face_.lock(), request)};
}

OpenFile::Completions OpenFile::closeFile(const RequestPtr& request) {
  const int file = [this] {
    const io::Guard guard(*this);
    return file_.release();
  }();
  Completions completions;
  // A network file system may only now find that the disk is full.
  if (const int error = close(file) != 0 ? errno : 0; error != 0 && error != EINTR)
    completions.push_back(failure(request, "close", error));
  completions.emplace_back(api::makeEvent<api::SinkClosedEvent>(face_.lock()));
  return completions;
}

void OpenFile::onUndelivered(io::Guard& /*guard*/, const api::SinkIF& /*sink*/, const api::EventPtr& event,
                             bool /*sinkClosed*/) {
  if (api::event_cast<AFileIOExceptionOccurred>(event) != nullptr) reactor_->warn(event->toString());
}

void OpenFile::settle(io::Guard& guard) {
  if (closed_ && pending_ == 0) compQ_.letGo(guard);
  if (reactor_->phase() != io::StopPhase::Stopped) {
    if (!requests_.empty() && !isHeldBack() && !std::exchange(jobOut_, true))
      guard.later([this, owner = self()] {
        if (serve(false)) pool_->run([this, owner] { return serve(true); });
      });
    return;
  }
  compQ_.letGo(guard);
  closed_ = true;
  pending_ -= static_cast<int>(requests_.size());
  if (!requests_.empty()) guard.release(std::make_shared<io::List<Submitted>>(std::exchange(requests_, {})));
}

void OpenFile::count(Census& census) const {
  census.requests = static_cast<std::size_t>(pending_);
  census.busy |= pending_ > 0;
}

}  // namespace seda::sandstorm::lib::aDisk::detail
