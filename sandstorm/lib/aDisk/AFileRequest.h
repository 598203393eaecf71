// What an AFile takes. A request's completions go to its own queue, or to the file's if that is null.
#pragma once

#include <sandstorm/core/BufferElement.h>

#include <optional>

namespace seda::sandstorm::lib::aDisk {

class AFileRequest : public virtual api::QueueElementIF {
 public:
  explicit AFileRequest(api::SinkPtr compQ = nullptr) : compQ_(std::move(compQ)) {}
  [[nodiscard]] const api::SinkPtr& getCompletionQueue() const { return compQ_; }

 private:
  api::SinkPtr compQ_;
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

/// Gives SinkClosedEvent. The file takes no request after it.
class AFileCloseRequest final : public AFileRequest {
 public:
  using AFileRequest::AFileRequest;
};

}  // namespace seda::sandstorm::lib::aDisk
