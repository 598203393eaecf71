// What becomes of an AFile's requests.
#pragma once

#include <sandstorm/api/SinkEvents.h>
#include <sandstorm/lib/aDisk/AFileRequest.h>

#include <system_error>

namespace seda::sandstorm::lib::aDisk {

class AFileCompletion : public virtual api::QueueElementIF {
 public:
  AFileCompletion(std::shared_ptr<AFile> file, std::shared_ptr<AFileRequest> request)
      : file_(std::move(file)), request_(std::move(request)) {
    if (request_) setHeldBytes(request_->getHeldBytes());
  }

  [[nodiscard]] const std::shared_ptr<AFile>& getFile() const { return file_; }
  [[nodiscard]] const std::shared_ptr<AFileRequest>& getRequest() const { return request_; }

 private:
  std::shared_ptr<AFile> file_;
  std::shared_ptr<AFileRequest> request_;
};

class AFileIOCompleted final : public AFileCompletion {
 public:
  AFileIOCompleted(std::shared_ptr<AFile> file, std::shared_ptr<AFileRequest> request, std::size_t size)
      : AFileCompletion(std::move(file), std::move(request)), sizeCompleted(size) {}

  std::size_t sizeCompleted;
};

class AFileEOFReached final : public AFileCompletion {
 public:
  using AFileCompletion::AFileCompletion;
};

class AFileSynced final : public AFileCompletion {
 public:
  using AFileCompletion::AFileCompletion;
};

/// A request has failed, for a full disk for instance. Part of a write may have been done.
class AFileIOExceptionOccurred final : public AFileCompletion {
 public:
  AFileIOExceptionOccurred(std::shared_ptr<AFile> file, std::shared_ptr<AFileRequest> request,
                           const std::system_error& error)
      : AFileCompletion(std::move(file), std::move(request)),
        error_(error) {}  // NOLINT(bugprone-throw-keyword-missing)

  [[nodiscard]] const std::system_error& getException() const { return error_; }
  [[nodiscard]] std::string toString() const override { return error_.what(); }

 private:
  std::system_error error_;
};

}  // namespace seda::sandstorm::lib::aDisk
