#pragma once

#include <sandstorm/api/ConfigReaderIF.h>
#include <sandstorm/core/spi/Time.h>

#include <algorithm>

namespace seda::sandstorm::lib::http::detail {

/// The keys of `global.http`.
struct Limits {
  explicit Limits(const api::ConfigReaderIF& config)
      : headerSize(config.getInt("global.http.maxHeaderSize")),
        bufferedBytes(config.contains("global.http.maxBufferedBytes")
                          ? config.getInt("global.http.maxBufferedBytes")
                          : std::max(256L << 20, 2L * config.getInt("global.http.maxBodySize"))),
        bodySize(std::min<std::size_t>(config.getInt("global.http.maxBodySize"), bufferedBytes)),
        pipelined(config.getInt("global.http.maxPipelined")),
        headerTimeout(config.getInt("global.http.headerTimeout")),
        idleTimeout(config.getInt("global.http.idleTimeout")) {}

  std::size_t headerSize;
  std::size_t bufferedBytes;
  std::size_t bodySize;
  std::size_t pipelined;
  core::Millis headerTimeout;
  core::Millis idleTimeout;
};

}  // namespace seda::sandstorm::lib::http::detail
