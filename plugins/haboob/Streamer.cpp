#include "Streamer.h"

namespace haboob {
namespace {

constexpr std::int64_t kRegionSize = 8 << 20;
constexpr std::int64_t kTailSize = 512;
constexpr std::chrono::milliseconds kLookWhileRetiring{100};

}  // namespace

struct Streamer::Download {
  /// The header has promised more, so only a close can tell the client.
  [[noreturn]] void fail(const std::string& cause) const {
    request->getConnection()->close(nullptr);
    throw api::EventHandlerException(cause);
  }

  void checkFile() {
    if (watch.hasBeenWritten()) fail(request->getURL() + " changed while it was being sent");
  }

  RequestPtr request;
  std::shared_ptr<aDisk::AFile> file;
  FileWatch watch;
  std::int64_t next = 0;
  std::int64_t end = 0;
  std::shared_ptr<void> token;
};

void Streamer::init(api::ConfigDataIF& config) {
  replier_ = Replier(config);
  self_ = config.getStage()->getSink();
  stage_ = config.getStage();
}

void Streamer::retire() {
  if (self_->isClosed()) return;
  const auto endIfIdle = [this] {
    if (token_.use_count() == 1) stage_.lock()->destroy();
  };
  timer_.registerPeriodicCall(kLookWhileRetiring, endIfIdle, self_);
}

/// It is empty if only the tail is left.
std::shared_ptr<aDisk::AFileRegion> Streamer::nextRegion(const DownloadPtr& download) const {
  const std::int64_t size =
      std::clamp<std::int64_t>(download->end - kTailSize - download->next, 0, kRegionSize);
  auto region = api::makeEvent<aDisk::AFileRegion>(*download->file, download->next, size, self_);
  region->userTag = download;
  download->next += size;
  return region;
}

void Streamer::begin(RequestPtr request, const Page& page, const Selection& selection) const {
  const auto download =
      std::make_shared<Download>(Download{std::move(request), page.stream, *page.watch, selection.start,
                                          selection.start + selection.length, token_});
  const auto response = page.makeResponse(selection, nullptr);
  try {
    response->setRegion(nextRegion(download), selection.length);
  } catch (const std::system_error&) {
    return replier_.sendStatus(*download->request, 503, "The page cannot be read.");
  }
  replier_.send(*download->request, response);
}

void Streamer::sendMore(const DownloadPtr& download) const {
  const std::int64_t left = download->end - download->next;
  if (left <= kTailSize) {
    const auto tail = api::makeEvent<core::BufferElement>(static_cast<std::size_t>(left));
    tail->userTag = download;
    return download->file->enqueue(api::makeEvent<aDisk::AFileReadRequest>(tail, self_, download->next));
  }
  download->checkFile();
  const auto piece = api::makeEvent<http::httpResponse>(200);
  try {
    piece->setRegion(nextRegion(download));
  } catch (const std::system_error& error) {
    download->fail(error.what());
  }
  replier_.send(*download->request, piece, false);
}

void Streamer::sendTail(const aDisk::AFileCompletion& completion) const {
  const auto& tail = api::event_cast<aDisk::AFileReadRequest>(completion.getRequest())->getBuffer();
  Download& download = *std::any_cast<const DownloadPtr&>(tail->userTag);
  const auto* read = api::event_cast<aDisk::AFileIOCompleted>(completion);
  if (read != nullptr && read->sizeCompleted < tail->size) return;  // AFileEOFReached follows
  download.checkFile();
  if (read == nullptr) download.fail(completion.toString());
  replier_.send(*download.request, api::makeEvent<http::httpResponse>(200, "", tail), false);
}

void Streamer::handleEvent(api::EventPtr event) {
  const auto downloadOf = [](const api::EventPtr& region) {
    return std::any_cast<DownloadPtr>(api::event_cast<aDisk::AFileRegion>(region)->userTag);
  };
  if (const auto* drained = api::event_cast<api::SinkDrainedEvent>(event)) {
    sendMore(downloadOf(drained->element));
  } else if (const auto* failed = api::event_cast<api::SinkCloggedEvent>(event)) {
    downloadOf(failed->element)->checkFile();  // otherwise the client has gone
  } else if (const auto* completion = api::event_cast<aDisk::AFileCompletion>(event)) {
    sendTail(*completion);
  }
}

}  // namespace haboob
