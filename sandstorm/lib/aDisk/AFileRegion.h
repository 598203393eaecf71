#pragma once

#include <sandstorm/lib/aDisk/AFile.h>

#include <any>

namespace seda::sandstorm::lib::io {
struct FileRange;
}

namespace seda::sandstorm::lib::aDisk {

/// A part of a regular file, as the payload of an httpResponse. The kernel sends it straight from its cache,
/// unless the connection has TLS. What is not in that cache is first read by aDisk's threads, so no stage
/// waits for the disk. Threads may share a region, and it stays usable when its file has been closed.
///
/// A region has drained when the kernel has sent its last byte. A write into the file can still reach a
/// packet that has to be sent again, or a client on the same machine that has yet to read it. If the file has
/// become too short, the connection fails.
class AFileRegion final : public api::QueueElementIF {
 public:
  /// `completionQueue` may be null, and hears of each sending as a buffer's would. Throws
  /// std::invalid_argument for a negative number or a file that is not regular or not open for reading,
  /// api::SinkClosedException for one that is closed, and std::system_error if descriptors have run out.
  AFileRegion(const AFile& file, std::int64_t offset, std::int64_t size,
              api::SinkPtr completionQueue = nullptr);
  ~AFileRegion() override;

  [[nodiscard]] std::int64_t getOffset() const;
  [[nodiscard]] std::int64_t getSize() const;
  [[nodiscard]] const api::SinkPtr& getCompletionQueue() const { return compQ_; }
  [[nodiscard]] std::string toString() const override;

  /// For the libraries.
  [[nodiscard]] const io::FileRange& range() const { return *range_; }

  std::any userTag;

 private:
  const std::unique_ptr<const io::FileRange> range_;
  const api::SinkPtr compQ_;
};

}  // namespace seda::sandstorm::lib::aDisk
