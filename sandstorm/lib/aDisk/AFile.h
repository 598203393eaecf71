#pragma once

#include <sandstorm/core/BufferElement.h>
#include <sandstorm/core/SimpleSink.h>
#include <sandstorm/core/Task.h>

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

  /// The same for a file that is made if need be, and whose every write goes to its end. Processes may share
  /// it, as workers do in a reload: on a local disk their writes do not mix.
  static std::shared_ptr<AFile> openForAppend(const std::string& name, api::SinkPtr compQ = nullptr);

  /// Takes over a descriptor that the caller has opened in a way of its own.
  static std::shared_ptr<AFile> adopt(int descriptor, const std::string& name, api::SinkPtr compQ);

  /// For those three alone.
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
  void sync();

  /// A second call does nothing.
  void close();

  /// For a coroutine handler: each makes its request when it is awaited, and waits for the completion,
  /// whatever the deadline. A failure throws std::system_error. A read gives its count, which is short only
  /// at the end.
  core::Task<std::size_t> asyncRead(BufferPtr buffer, std::optional<std::int64_t> offset = std::nullopt);
  core::Task<> asyncWrite(BufferPtr buffer, std::optional<std::int64_t> offset = std::nullopt);
  core::Task<> asyncFlush();
  core::Task<> asyncSync();
  core::Task<> asyncClose();

  /// The file as it is now, whatever is queued. Throws api::SinkClosedException once the close is done.
  [[nodiscard]] AFileStat stat() const;

  [[nodiscard]] const std::string& getFilename() const;

  /// The requests that are not done.
  [[nodiscard]] int size() const override;
  [[nodiscard]] bool isClosed() const override;

 private:
  friend class AFileRegion;
  static std::shared_ptr<AFile> open(const std::string& name, api::SinkPtr compQ, int flags);

  const std::unique_ptr<detail::OpenFile> file_;
};

}  // namespace seda::sandstorm::lib::aDisk
