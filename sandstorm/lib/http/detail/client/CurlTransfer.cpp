#include <sandstorm/lib/http/detail/client/CurlTransfer.h>

#include <fstream>

namespace seda::sandstorm::lib::http::detail {
namespace {

/// libcurl's time to list the headers grows with the square of their number.
constexpr std::size_t kMostHeaderLines = 1000;

constexpr long kReadBytes = 64 << 10;
constexpr std::chrono::hours kLongestRetryAfter{24};

std::string readableFile(const api::SandstormConfigIF& config, const std::string& name,
                         const std::string& what) {
  std::string path = name.empty() ? "" : config.resolvePath(name);
  if (!path.empty() && !std::ifstream(path))
    throw api::ConfigException(what + " is " + name + ", which cannot be read");
  return path;
}

/// libcurl's own sockets would stay open in a child process.
curl_socket_t openUninherited(void* /*self*/, curlsocktype /*purpose*/, curl_sockaddr* address) {
  return socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
}

httpClientError errorOf(CURLcode result, bool wasSent) {
  switch (result) {
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_URL_MALFORMAT:
      return httpClientError::NoSuchHost;
    case CURLE_COULDNT_CONNECT:
    case CURLE_OPERATION_TIMEDOUT:
      return httpClientError::ConnectFailed;
    case CURLE_SSL_CONNECT_ERROR:
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
    case CURLE_SSL_CERTPROBLEM:
    case CURLE_SSL_CIPHER:
      return httpClientError::TlsFailed;
    case CURLE_GOT_NOTHING:
    case CURLE_SEND_ERROR:
    case CURLE_RECV_ERROR:
    case CURLE_PARTIAL_FILE:
      return httpClientError::ConnectionLost;
    case CURLE_FILESIZE_EXCEEDED:
      return httpClientError::TooLarge;
    default:
      return wasSent ? httpClientError::BadResponse : httpClientError::ConnectFailed;
  }
}

}  // namespace

CurlSettings::CurlSettings(const api::SandstormConfigIF& config, const httpClient::Options& options)
    : connectionsPerHost(options.maxConnectionsPerHost),
      connectMillis(config.getInt("global.aSocket.connectTimeout")),
      headerBytes(config.getInt("global.http.maxHeaderSize")),
      bodyBytes(std::min<std::size_t>(options.maxResponseBytes, INT64_MAX)),
      proxy(options.proxy),
      verifies(config.getBoolean("global.aTLS.verifyServer")),
      rootfile(options.rootfile ? readableFile(config, *options.rootfile, "an httpClient's rootfile")
                                : readableFile(config, config.getString("global.aTLS.rootfile", ""),
                                               "global.aTLS.rootfile")),
      keyfile(readableFile(config, config.getString("global.aTLS.keyfile", ""), "global.aTLS.keyfile")),
      password(config.getString("global.aTLS.password", "")) {}

CurlTransfer::CurlTransfer(const CurlSettings& settings) : settings_(settings) {
  if (!handle_) throw std::bad_alloc();
  set(CURLOPT_PRIVATE, this);
  set(CURLOPT_ERRORBUFFER, errorText_.data());
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_QUICK_EXIT, 1L);  // or an abort would wait for the lookup of a name
  set(CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
  set(CURLOPT_PATH_AS_IS, 1L);
  set(CURLOPT_USERAGENT, "sandstorm/" SANDSTORM_VERSION);
  set(CURLOPT_PROXY, settings.proxy.c_str());
  set(CURLOPT_NOPROXY, "");
  set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  set(CURLOPT_CONNECTTIMEOUT_MS, settings.connectMillis);
  set(CURLOPT_BUFFERSIZE, kReadBytes);
  set(CURLOPT_OPENSOCKETFUNCTION, &openUninherited);
  set(CURLOPT_PREREQFUNCTION, &onConnected);
  set(CURLOPT_PREREQDATA, this);
  set(CURLOPT_HEADERFUNCTION, &onHeader);
  set(CURLOPT_HEADERDATA, this);
  set(CURLOPT_WRITEFUNCTION, &onBody);
  set(CURLOPT_WRITEDATA, this);
  setUpTls();
}

void CurlTransfer::setUpTls() {
  set(CURLOPT_SSLVERSION, static_cast<long>(CURL_SSLVERSION_TLSv1_2));
  set(CURLOPT_SSL_VERIFYPEER, settings_.verifies ? 1L : 0L);
  set(CURLOPT_SSL_VERIFYHOST, settings_.verifies ? 2L : 0L);
  if (!settings_.rootfile.empty()) set(CURLOPT_CAINFO, settings_.rootfile.c_str());
  // With a directory beside the file it would trust both, and read the file again for each connection.
  char* bundle = nullptr;
  curl_easy_getinfo(handle(), CURLINFO_CAINFO, &bundle);
  if (bundle != nullptr || !settings_.rootfile.empty()) set(CURLOPT_CAPATH, static_cast<char*>(nullptr));
  if (settings_.keyfile.empty()) return;
  set(CURLOPT_SSLCERT, settings_.keyfile.c_str());
  set(CURLOPT_KEYPASSWD, settings_.password.c_str());
}

CurlTransfer& CurlTransfer::of(CURL* handle) {
  void* self = nullptr;
  curl_easy_getinfo(handle, CURLINFO_PRIVATE, &self);
  return *static_cast<CurlTransfer*>(self);
}

void CurlTransfer::addHeader(const std::string& line) {
  curl_slist* const first = curl_slist_append(headers_.get(), line.c_str());
  if (first == nullptr) throw std::bad_alloc();
  if (!headers_) headers_.reset(first);
}

void CurlTransfer::prepare(Attempt& attempt) {
  attempt_ = &attempt;
  headerBytes_ = headerLines_ = 0;
  isHeaderWhole_ = false;
  const httpClientRequest& request = *attempt.request;
  const std::string& method = request.getMethod();
  const bool hasBody = !request.getBody().empty() || method == "POST" || method == "PUT" || method == "PATCH";

  // To libcurl, "Name:" is no such header and "Name;" an empty one.
  headers_ = nullptr;
  for (const httpHeaders* headers : {&request.getHeaders(), &std::as_const(attempt.traceHeaders)}) {
    for (const auto& [name, value] : *headers)
      addHeader(value.find_first_not_of(" \t") == std::string::npos ? name + ";" : name + ": " + value);
  }
  for (const std::string name : {"Expect", "Content-Type"}) {
    if (hasBody && !request.getHeader(name)) addHeader(name + ":");
  }
  set(CURLOPT_HTTPHEADER, headers_.get());

  set(CURLOPT_URL, request.getURL().c_str());
  set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.getBody().size()));
  set(CURLOPT_POSTFIELDS, hasBody ? request.getBody().data() : nullptr);
  set(CURLOPT_HTTPGET, 1L);
  if (hasBody) set(CURLOPT_POST, 1L);
  if (method == "HEAD") set(CURLOPT_NOBODY, 1L);
  set(CURLOPT_CUSTOMREQUEST, method.c_str());
  set(CURLOPT_MAXFILESIZE_LARGE, static_cast<curl_off_t>(method == "HEAD" ? 0 : settings_.bodyBytes));
}

/// If a kept connection dies before it has answered, libcurl sends the request again on a new one, even a
/// POST.
int CurlTransfer::onConnected(void* self, char* /*peer*/, char* /*local*/, int /*peerPort*/,
                              int /*localPort*/) noexcept {
  auto& transfer = *static_cast<CurlTransfer*>(self);
  if (!std::exchange(transfer.attempt_->wasSent, true) || transfer.attempt_->request->isIdempotent())
    return CURL_PREREQFUNC_OK;
  transfer.refuse(httpClientError::ConnectionLost, "the connection was closed with no response");
  return CURL_PREREQFUNC_ABORT;
}

std::size_t CurlTransfer::refuse(httpClientError error, const std::string& cause) {
  attempt_->error = error;
  attempt_->cause = cause;
  return CURL_WRITEFUNC_ERROR;
}

std::size_t CurlTransfer::onHeader(char* bytes, std::size_t /*one*/, std::size_t size, void* self) noexcept {
  auto& transfer = *static_cast<CurlTransfer*>(self);
  const std::string_view line(bytes, size);
  if (line.starts_with("HTTP/") || line == "\r\n" || line == "\n")
    transfer.isHeaderWhole_ = !line.starts_with("HTTP/");
  transfer.headerBytes_ += size;
  if (transfer.headerBytes_ <= transfer.settings_.headerBytes && ++transfer.headerLines_ <= kMostHeaderLines)
    return size;
  return transfer.refuse(httpClientError::TooLarge,
                         "the response's header is past http.maxHeaderSize, or 1,000 lines");
}

std::size_t CurlTransfer::onBody(char* bytes, std::size_t /*one*/, std::size_t size, void* self) noexcept {
  auto& transfer = *static_cast<CurlTransfer*>(self);
  std::string& body = transfer.attempt_->body;
  if (size > transfer.settings_.bodyBytes - body.size())
    return transfer.refuse(httpClientError::TooLarge, "");
  try {
    curl_off_t announced = -1;
    if (body.empty()) curl_easy_getinfo(transfer.handle(), CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &announced);
    if (announced > 0) body.reserve(std::min<std::size_t>(announced, transfer.settings_.bodyBytes));
    body.append(bytes, size);
    return size;
  } catch (const std::exception&) {
    return transfer.refuse(httpClientError::TooLarge, "out of memory");
  }
}

Attempt& CurlTransfer::conclude(CURLcode result) {
  Attempt& attempt = *attempt_;
  if (result != CURLE_OK) {
    if (!attempt.error) attempt.error = errorOf(result, attempt.wasSent);
    if (attempt.cause.empty()) {
      attempt.cause =
          attempt.error == httpClientError::TooLarge
              ? "the response is past maxResponseBytes, which is " + std::to_string(settings_.bodyBytes)
          : errorText_.front() != 0 ? errorText_.data()
                                    : curl_easy_strerror(result);
    }
    return attempt;
  }
  long code = 0;
  curl_off_t retryAfter = 0;
  curl_easy_getinfo(handle(), CURLINFO_RESPONSE_CODE, &code);
  curl_easy_getinfo(handle(), CURLINFO_RETRY_AFTER, &retryAfter);
  if (!isHeaderWhole_ || code < 200) {  // libcurl takes that for a response with no body
    refuse(httpClientError::ConnectionLost,
           "the connection was closed before the end of the response's header");
    return attempt;
  }
  attempt.code = static_cast<int>(code);
  attempt.retryAfter =
      std::clamp<std::chrono::seconds>(std::chrono::seconds(retryAfter), {}, kLongestRetryAfter);
  attempt.headers.reserve(headerLines_);
  for (curl_header* header = nullptr;
       (header = curl_easy_nextheader(handle(), CURLH_HEADER, -1, header)) != nullptr;)
    attempt.headers.emplace_back(header->name, header->value);
  return attempt;
}

}  // namespace seda::sandstorm::lib::http::detail
