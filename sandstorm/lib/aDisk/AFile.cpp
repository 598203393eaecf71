#include <fcntl.h>
#include <sandstorm/api/EventPool.h>
#include <sandstorm/core/spi/Host.h>
#include <sandstorm/lib/aDisk/detail/OpenFile.h>

namespace seda::sandstorm::lib::aDisk {

std::shared_ptr<AFile> AFile::create(const std::string& name, api::SinkPtr compQ, bool create,
                                     bool readOnly) {
  if (name.find('\0') != std::string::npos)
    throw std::invalid_argument("a file's name cannot hold a null byte");
  const int descriptor = open(
      name.c_str(), O_CLOEXEC | O_NOCTTY | (readOnly ? O_RDONLY : O_RDWR) | (create ? O_CREAT : 0), 0666);
  if (descriptor >= 0) return adopt(descriptor, name, std::move(compQ));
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
void AFile::close() { enqueue_lossy(api::makeEvent<AFileCloseRequest>()); }

AFileStat AFile::stat() const { return file_->stat(); }
const std::string& AFile::getFilename() const { return file_->name(); }
int AFile::size() const { return file_->size(); }
bool AFile::isClosed() const { return file_->isClosed(); }

}  // namespace seda::sandstorm::lib::aDisk
