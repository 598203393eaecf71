// What an AFile takes. A request's completions go to its own queue, or to the file's if that is null.
#pragma once

#include <sandstorm/core/BufferElement.h>

#include <optional>

namespace seda::sandstorm::lib::aDisk {

class AFile;
namespace detail {
class OpenFile;
}

class AFileRequest : public virtual api::QueueElementIF {
 public:
  explicit AFileRequest(api::SinkPtr compQ = nullptr) : compQ_(std::move(compQ)) {}
  [[nodiscard]] const api::SinkPtr& getCompletionQueue() const { return compQ_; }

  /// The one that it was last given to. Null before that, and once the file has gone.
  [[nodiscard]] std::shared_ptr<AFile> getFile() const;

 private:
  friend class detail::OpenFile;
  void setFile(const std::weak_ptr<AFile>& file);

  api::SinkPtr compQ_;
  std::weak_ptr<AFile> file_;
};

/// A read or a write. With an offset it first moves the file's position there, and does nothing if that
/// fails. Leave the buffer's bytes alone until the completion.
class AFileTransferRequest : public AFileRequest {
 public:
  explicit AFileTransferRequest(std::shared_ptr<core::BufferElement> buffer, api::SinkPtr compQ = nullptr,
                                std::optional<std::int64_t> offset = std::nullopt)
      : AFileRequest(std::move(compQ)), buffer_(std::move(buffer)), offset_(offset) {
    if (buffer_) setHeldBytes(buffer_->size);
  }

  [[nodiscard]] const std::shared_ptr<core::BufferElement>& getBuffer() const { return buffer_; }
  [[nodiscard]] std::optional<std::int64_t> getOffset() const { return offset_; }

 private:
  std::shared_ptr<core::BufferElement> buffer_;
  std::optional<std::int64_t> offset_;
};

/// Gives AFileIOCompleted if it has read anything, and then AFileEOFReached if the buffer is not full.
class AFileReadRequest final : public AFileTransferRequest {
 public:
  using AFileTransferRequest::AFileTransferRequest;
};

/// Gives AFileIOCompleted when all of the buffer is written.
class AFileWriteRequest final : public AFileTransferRequest {
 public:
  using AFileTransferRequest::AFileTransferRequest;
};

/// Gives nothing unless it fails. Reads and writes then fail too, until the position has been set again.
class AFileSeekRequest final : public AFileRequest {
 public:
  explicit AFileSeekRequest(std::int64_t offset, api::SinkPtr compQ = nullptr)
      : AFileRequest(std::move(compQ)), offset_(offset) {}
  [[nodiscard]] std::int64_t getOffset() const { return offset_; }

 private:
  std::int64_t offset_;
};

/// Gives SinkFlushedEvent once the earlier requests are done. It does not sync the disk.
class AFileFlushRequest final : public AFileRequest {
 public:
  using AFileRequest::AFileRequest;
};

/// Gives AFileSynced once what the earlier requests have written would outlast a power cut, and so would the
/// file's name if opening may have created it. Syncs with no write between them cost one. After one has
/// failed, all fail, since the kernel may have dropped any earlier write.
class AFileSyncRequest final : public AFileRequest {
 public:
  using AFileRequest::AFileRequest;
};

/// Gives SinkClosedEvent. The file takes no request after it.
class AFileCloseRequest final : public AFileRequest {
 public:
  using AFileRequest::AFileRequest;
};

}  // namespace seda::sandstorm::lib::aDisk
