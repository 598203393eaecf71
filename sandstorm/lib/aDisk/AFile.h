#pragma once

#include <sandstorm/core/BufferElement.h>
#include <sandstorm/core/SimpleSink.h>

#include <system_error>

namespace seda::sandstorm::lib::aDisk {

class AFileRegion;
namespace detail {
class OpenFile;
}

class FileNotFoundException : public std::system_error {
 public:
  using system_error::system_error;
};

class FileIsDirectoryException : public std::system_error {
 public:
  using system_error::system_error;
};

struct AFileStat {
  bool isDirectory = false;
  bool canRead = false;
  bool canWrite = false;
  std::int64_t length = 0;
};

/// An open file, and the sink for its AFileRequests. They share one position and are done in order, and their
/// completions wait for room. Any thread may use it. It closes itself when its last handle and request have
/// gone.
class AFile final : public core::SimpleSink {
 public:
  using BufferPtr = std::shared_ptr<core::BufferElement>;

  /// Opens the file before it returns, and never truncates it. Throws FileNotFoundException,
  /// FileIsDirectoryException, or another std::system_error.
  static std::shared_ptr<AFile> create(const std::string& name, api::SinkPtr compQ, bool create,
                                       bool readOnly);

  /// Takes over a descriptor that the caller has opened in a way of its own.
  static std::shared_ptr<AFile> adopt(int descriptor, const std::string& name, api::SinkPtr compQ);

  /// For those two alone.
  explicit AFile(std::unique_ptr<detail::OpenFile> file);
  ~AFile() override;

  using SinkIF::enqueue;

  /// These and the methods below throw api::SinkClosedException after a close, and
  /// api::BadQueueElementException for what is not a request, or is a write to a read-only file. A batch goes
  /// in whole or not at all.
  void enqueue(api::EventPtr&& event) override { enqueue_many({&event, 1}); }
  void enqueue_many(api::EventBatch events) override;

  void read(BufferPtr buffer);
  void read(BufferPtr buffer, std::int64_t offset);
  void write(BufferPtr buffer);
  void write(BufferPtr buffer, std::int64_t offset);
  void seek(std::int64_t offset);
  void flush();

  /// A second call does nothing.
  void close();

  /// The file as it is now, whatever is queued. Throws api::SinkClosedException once the close is done.
  [[nodiscard]] AFileStat stat() const;

  [[nodiscard]] const std::string& getFilename() const;

  /// The requests that are not done.
  [[nodiscard]] int size() const override;
  [[nodiscard]] bool isClosed() const override;

 private:
  friend class AFileRegion;
  const std::unique_ptr<detail::OpenFile> file_;
};

}  // namespace seda::sandstorm::lib::aDisk
