#include <curl/curl.h>
#include <sandstorm/core/base/Threads.h>
#include <sandstorm/core/observe/Otlp.h>
#include <sandstorm/core/observe/OtlpExporter.h>
#include <sandstorm/core/spi/Chance.h>

#include <boost/url/parse.hpp>
#include <boost/url/url.hpp>

namespace seda::sandstorm::core {
namespace {

constexpr std::size_t kMostQueuedSpans = 16384;
constexpr std::size_t kBatchSpans = 1024;
constexpr Millis kBatchDelay{500};
constexpr Millis kPostTimeout{10'000};
constexpr Millis kExportInStop{1000};
constexpr std::size_t kLongestResponse = 1 << 16;

constexpr int kMostPosts = 5;
constexpr Millis kFirstBackOff{250};
constexpr std::chrono::seconds kLongestRetryAfter{30};

/// The protocol allows a retry after these alone, and when there was no answer.
bool isRetryable(long status) { return status == 0 || status == 429 || (status >= 502 && status <= 504); }

/// A collector's address alone stands for its usual path.
std::string withTracesPath(const std::string& given) {
  boost::urls::url url = boost::urls::parse_uri(given).value();
  if (url.encoded_path().size() <= 1) url.set_encoded_path("/v1/traces");
  return std::string(url.buffer());
}

}  // namespace

class OtlpExporter::Connection {
 public:
  struct Answer {
    long status = 0;  ///< 0 if there was none.
    std::string cause{};
    std::string body{};
    std::chrono::seconds retryAfter{};
  };

  explicit Connection(OtlpExporter& exporter) {
    if (!curl_ || !headers_) throw std::bad_alloc();
    CURL* const curl = curl_.get();
    curl_easy_setopt(curl, CURLOPT_URL, exporter.url_.c_str());
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers_.get());
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "sandstorm/" SANDSTORM_VERSION);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, static_cast<long>(kPostTimeout.count()));
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, &keep);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, &givesUp);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &exporter);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  }

  Answer post(const std::string& body) {
    Answer answer;
    CURL* const curl = curl_.get();
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body.c_str());
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &answer.body);
    if (const CURLcode result = curl_easy_perform(curl); result != CURLE_OK)
      return {.cause = curl_easy_strerror(result)};
    curl_off_t retryAfter = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &answer.status);
    curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &retryAfter);
    answer.retryAfter = std::min(std::chrono::seconds(retryAfter), kLongestRetryAfter);
    answer.cause = "status " + std::to_string(answer.status);
    return answer;
  }

 private:
  static std::size_t keep(char* bytes, std::size_t /*one*/, std::size_t count, void* kept) noexcept {
    auto& body = *static_cast<std::string*>(kept);
    body.append(bytes, std::min(count, kLongestResponse - body.size()));
    return count;
  }

  /// libcurl calls it at least once a second.
  static int givesUp(void* exporter, curl_off_t, curl_off_t, curl_off_t, curl_off_t) noexcept {
    return static_cast<OtlpExporter*>(exporter)->isTooLate() ? 1 : 0;
  }

  const std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers_{
      curl_slist_append(nullptr, "Content-Type: application/json"), curl_slist_free_all};
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl_{curl_easy_init(), curl_easy_cleanup};
};

OtlpExporter::OtlpExporter(const std::string& url, std::string serviceName, const Logger& log)
    : url_(withTracesPath(url)), serviceName_(std::move(serviceName)), log_(log.named("trace")) {
  thread_ = std::thread([this] { run(); });
}

void OtlpExporter::add(Trace trace) {
  const std::size_t spans = otlpSpans(trace);
  const std::lock_guard lock(mutex_);
  if (queuedSpans_ + spans > kMostQueuedSpans || stopBy_.load() != kNever) {
    dropped_ += spans;
    return;
  }
  queue_.push_back(std::move(trace));
  const std::size_t before = std::exchange(queuedSpans_, queuedSpans_ + spans);
  if (before == 0 || (before < kBatchSpans && queuedSpans_ >= kBatchSpans)) changed_.notify_one();
}

void OtlpExporter::stop() {
  {
    const std::lock_guard lock(mutex_);
    if (stopBy_.load() != kNever) return;
    stopBy_ = RealClock::now() + kExportInStop;
  }
  changed_.notify_one();
  thread_.join();
  if (dropped_ > 0) log_.warn(dropped_.load(), " spans in all were not exported");
}

/// It is empty only in a stop.
std::vector<Trace> OtlpExporter::takeBatch() {
  const auto stops = [this] { return stopBy_.load() != kNever; };
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return !queue_.empty() || stops(); });
  changed_.wait_for(lock, kBatchDelay, [&] { return queuedSpans_ >= kBatchSpans || stops(); });
  std::vector<Trace> batch;
  for (std::size_t spans = 0; !queue_.empty() && spans < kBatchSpans; queue_.pop_front()) {
    spans += otlpSpans(queue_.front());
    queuedSpans_ -= otlpSpans(queue_.front());
    batch.push_back(std::move(queue_.front()));
  }
  return batch;
}

void OtlpExporter::run() {
  const ThreadScope thread("sandstorm-trace");
  std::optional<Connection> connection;
  for (std::vector<Trace> batch; !(batch = takeBatch()).empty();) {
    std::size_t spans = 0;
    for (const Trace& trace : batch) spans += otlpSpans(trace);
    std::size_t taken = 0;
    try {
      if (!isTooLate()) taken = send(connection ? *connection : connection.emplace(*this), batch, spans);
    } catch (const std::bad_alloc&) {  // they are counted as dropped
    }
    exported_ += taken;
    dropped_ += spans - taken;
  }
}

/// Returns how many spans the collector has taken.
std::size_t OtlpExporter::send(Connection& connection, const std::vector<Trace>& batch, std::size_t spans) {
  const std::string body = encodeOtlp(batch, serviceName_);
  for (int posts = 1;; ++posts) {
    const Connection::Answer answer = connection.post(body);
    if (answer.status / 100 == 2) return spans - std::min(spans, rejectedOtlpSpans(answer.body));

    const Nanos backOff = kFirstBackOff * (1 << (posts - 1));
    const Nanos pause = std::max<Nanos>(answer.retryAfter, fromMillis(toMillis(backOff) * (1 + chance())));
    std::unique_lock lock(mutex_);
    if (isRetryable(answer.status) && posts < kMostPosts &&
        !changed_.wait_for(lock, pause, [this] { return stopBy_.load() != kNever; }))
      continue;
    lock.unlock();
    // The URL may hold a password, so it is not named.
    if (const auto more = failures_.admit())
      log_.warn("cannot export ", spans, " spans to global.trace.otlpUrl: ", answer.cause, *more);
    return 0;
  }
}

void OtlpExporter::describe(Report& report) const {
  report.figures.push_back({"sandstorm_trace_spans_exported_total", "Spans that the collector has taken.",
                            static_cast<double>(exported_)});
  report.figures.push_back({"sandstorm_trace_spans_dropped_total",
                            "Spans that it has not taken, or for which there was no room.",
                            static_cast<double>(dropped_)});
}

}  // namespace seda::sandstorm::core
