#pragma once

#include <curl/curl.h>
#include <sandstorm/lib/http/detail/client/Wire.h>

namespace seda::sandstorm::lib::http::detail {

/// What libcurl needs of a client's options and of the config.
struct CurlSettings {
  /// Throws api::ConfigException.
  CurlSettings(const api::SandstormConfigIF& config, const httpClient::Options& options);

  int connectionsPerHost;
  long connectMillis;
  std::size_t headerBytes;
  std::size_t bodyBytes;
  std::string proxy;
  bool verifies;
  std::string rootfile;
  std::string keyfile;
  std::string password;
};

/// An easy handle of libcurl's, which serves one attempt after another.
class CurlTransfer {
 public:
  explicit CurlTransfer(const CurlSettings& settings);
  CurlTransfer(const CurlTransfer&) = delete;
  CurlTransfer& operator=(const CurlTransfer&) = delete;

  [[nodiscard]] CURL* handle() const { return handle_.get(); }
  static CurlTransfer& of(CURL* handle);

  void prepare(Attempt& attempt);

  /// Fills in what has come of the attempt.
  Attempt& conclude(CURLcode result);

 private:
  template <class Value>
  void set(CURLoption option, Value value) {
    if (curl_easy_setopt(handle(), option, value) == CURLE_OUT_OF_MEMORY) throw std::bad_alloc();
  }
  void setUpTls();
  void addHeader(const std::string& line);
  std::size_t refuse(httpClientError error, const std::string& cause);

  static int onConnected(void* self, char*, char*, int, int) noexcept;
  static std::size_t onHeader(char* line, std::size_t one, std::size_t size, void* self) noexcept;
  static std::size_t onBody(char* bytes, std::size_t one, std::size_t size, void* self) noexcept;

  const CurlSettings& settings_;
  Attempt* attempt_ = nullptr;
  std::size_t headerBytes_ = 0;
  std::size_t headerLines_ = 0;
  bool isHeaderWhole_ = false;
  std::array<char, CURL_ERROR_SIZE> errorText_{};
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers_{nullptr, curl_slist_free_all};
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> handle_{curl_easy_init(), curl_easy_cleanup};
};

}  // namespace seda::sandstorm::lib::http::detail
