#pragma once

#include <sandstorm/lib/aDisk/aDisk.h>

#include "FileWatch.h"
#include "Haboob.h"
#include "Selection.h"

namespace haboob {

namespace aDisk = seda::sandstorm::lib::aDisk;

/// One version of a file. It does not change, so replies that are on their way are safe from the cache.
struct Page {
  /// What differs if the file has been changed or replaced.
  struct Version {
    std::uint64_t device = 0;
    std::uint64_t inode = 0;
    std::int64_t size = 0;
    std::chrono::nanoseconds modified{};
    std::chrono::nanoseconds changed{};

    bool operator==(const Version&) const = default;
  };

  /// It has either its `contents`, or an open `file` to stream them from.
  Page(const Version& of, std::string_view name, http::httpResponse::BufferPtr contents,
       std::shared_ptr<aDisk::AFile> file);

  /// For 200, 206 or 304. `payload` may be null.
  [[nodiscard]] std::shared_ptr<http::httpResponse> makeResponse(const Selection& selection,
                                                                 http::httpResponse::BufferPtr payload) const;

  Version version;
  std::string_view mediaType;
  std::string etag;
  std::time_t lastModified;
  http::httpResponse::BufferPtr bytes;
  std::shared_ptr<aDisk::AFile> stream;
  std::optional<FileWatch> watch;  ///< Of the stream, as it was when it was opened.
  http::ResponsePtr whole;         ///< The usual reply, if it has its contents.
  bool mayMissAChange = false;  ///< It was read so soon after a write that another could have the same times.
};

using PagePtr = std::shared_ptr<const Page>;

}  // namespace haboob
