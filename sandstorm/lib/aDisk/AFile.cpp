#include <fcntl.h>
#include <sandstorm/api/EventPool.h>
#include <sandstorm/core/CompletionQueue.h>
#include <sandstorm/core/spi/Host.h>
#include <sandstorm/lib/aDisk/detail/OpenFile.h>

namespace seda::sandstorm::lib::aDisk {
namespace {

/// Gives the count of a transfer.
template <class MakeRequest>
core::Task<std::size_t> complete(std::shared_ptr<AFile> file, MakeRequest makeRequest) {
  core::CompletionQueue completions;
  file->enqueue(makeRequest(completions.getSink()));
  core::Task<api::EventPtr> first = completions.next();
  const api::EventPtr completion = co_await first;
  if (const auto* failure = api::event_cast<AFileIOExceptionOccurred>(completion))
    throw std::system_error(failure->getException());
  const auto* transfer = api::event_cast<AFileIOCompleted>(completion);
  co_return transfer != nullptr ? transfer->sizeCompleted : 0;
}

template <class Request>
api::EventPtr requestFor(const api::SinkPtr& compQ) {
  return api::makeEvent<Request>(compQ);
}

template <class Request>
auto transferOf(AFile::BufferPtr buffer, std::optional<std::int64_t> offset) {
  return [buffer = std::move(buffer), offset](const api::SinkPtr& compQ) {
    return api::makeEvent<Request>(buffer, compQ, offset);
  };
}

core::Task<> withoutCount(core::Task<std::size_t> task) { co_await task; }

}  // namespace

std::shared_ptr<AFile> AFile::create(const std::string& name, api::SinkPtr compQ, bool create,
                                     bool readOnly) {
  return open(name, std::move(compQ), (readOnly ? O_RDONLY : O_RDWR) | (create ? O_CREAT : 0));
}

std::shared_ptr<AFile> AFile::openForAppend(const std::string& name, api::SinkPtr compQ) {
  return open(name, std::move(compQ), O_RDWR | O_CREAT | O_APPEND);
}

std::shared_ptr<AFile> AFile::open(const std::string& name, api::SinkPtr compQ, int flags) {
  if (name.contains('\0')) throw std::invalid_argument("a file's name cannot hold a null byte");
  if (const int descriptor = ::open(name.c_str(), O_CLOEXEC | O_NOCTTY | flags, 0666); descriptor >= 0) {
    auto file = adopt(descriptor, name, std::move(compQ));
    if ((flags & O_CREAT) != 0) file->file_->noteMayBeNew();
    return file;
  }
  const std::error_code error(errno, std::generic_category());
  const std::string what = "cannot open " + name;
  if (error == std::errc::no_such_file_or_directory || error == std::errc::not_a_directory)
    throw FileNotFoundException(error, what);
  if (error == std::errc::is_a_directory) throw FileIsDirectoryException(error, what);
  throw std::system_error(error, what);
}

std::shared_ptr<AFile> AFile::adopt(int descriptor, const std::string& name, api::SinkPtr compQ) {
  io::Descriptor owned(descriptor);
  auto file = std::make_shared<AFile>(std::make_unique<detail::OpenFile>(
      core::findHost()->service<detail::DiskPool>(), std::move(owned), name, std::move(compQ)));
  file->file_->setFace(file);
  if (file->stat().isDirectory)
    throw FileIsDirectoryException(EISDIR, std::generic_category(), "cannot open " + name);
  return file;
}

AFile::AFile(std::unique_ptr<detail::OpenFile> file) : file_(std::move(file)) {}
AFile::~AFile() = default;

void AFile::enqueue_many(api::EventBatch events) { file_->submit(events); }

void AFile::read(BufferPtr buffer) { enqueue(api::makeEvent<AFileReadRequest>(std::move(buffer))); }
void AFile::write(BufferPtr buffer) { enqueue(api::makeEvent<AFileWriteRequest>(std::move(buffer))); }

void AFile::read(BufferPtr buffer, std::int64_t offset) {
  enqueue(api::makeEvent<AFileReadRequest>(std::move(buffer), nullptr, offset));
}

void AFile::write(BufferPtr buffer, std::int64_t offset) {
  enqueue(api::makeEvent<AFileWriteRequest>(std::move(buffer), nullptr, offset));
}

void AFile::seek(std::int64_t offset) { enqueue(api::makeEvent<AFileSeekRequest>(offset)); }
void AFile::flush() { enqueue(api::makeEvent<AFileFlushRequest>()); }
void AFile::sync() { enqueue(api::makeEvent<AFileSyncRequest>()); }
void AFile::close() { enqueue_lossy(api::makeEvent<AFileCloseRequest>()); }

core::Task<std::size_t> AFile::asyncRead(BufferPtr buffer, std::optional<std::int64_t> offset) {
  return complete(file_->face(), transferOf<AFileReadRequest>(std::move(buffer), offset));
}

core::Task<> AFile::asyncWrite(BufferPtr buffer, std::optional<std::int64_t> offset) {
  return withoutCount(complete(file_->face(), transferOf<AFileWriteRequest>(std::move(buffer), offset)));
}

core::Task<> AFile::asyncFlush() {
  return withoutCount(complete(file_->face(), &requestFor<AFileFlushRequest>));
}
core::Task<> AFile::asyncSync() {
  return withoutCount(complete(file_->face(), &requestFor<AFileSyncRequest>));
}
core::Task<> AFile::asyncClose() {
  return withoutCount(complete(file_->face(), &requestFor<AFileCloseRequest>));
}

AFileStat AFile::stat() const { return file_->stat(); }
const std::string& AFile::getFilename() const { return file_->name(); }
int AFile::size() const { return file_->size(); }
bool AFile::isClosed() const { return file_->isClosed(); }

}  // namespace seda::sandstorm::lib::aDisk
