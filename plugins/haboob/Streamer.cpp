#include "Streamer.h"

namespace haboob {
namespace {
constexpr std::int64_t kPieceSize = 128 * 1024;
}

struct Streamer::Download {
  RequestPtr request;
  std::shared_ptr<aDisk::AFile> file;
  FileWatch watch;
  std::int64_t next = 0;
  std::int64_t end = 0;
};

void Streamer::init(api::ConfigDataIF& config) {
  replier_ = Replier(config);
  self_ = config.getStage()->getSink();
}

Streamer::Download& Streamer::downloadOf(const core::BufferElement& buffer) {
  return *std::any_cast<const std::shared_ptr<Download>&>(buffer.userTag);
}

void Streamer::begin(RequestPtr request, const Page& page, const Selection& selection) const {
  // The first piece is empty. It drains when the earlier replies have, so a download that waits holds no
  // buffer.
  const auto start = api::makeEvent<core::BufferElement>(std::size_t{0}, self_);
  const http::httpRequest& addressee = *request;
  start->userTag = std::make_shared<Download>(Download{std::move(request), page.stream, *page.watch,
                                                       selection.start, selection.start + selection.length});
  replier_.send(addressee, page.makeResponse(selection, start));
}

void Streamer::readNext(const std::shared_ptr<core::BufferElement>& buffer) const {
  const Download& download = downloadOf(*buffer);
  const auto size = static_cast<std::size_t>(std::min(kPieceSize, download.end - download.next));
  if (size == 0) return;
  auto piece = buffer;
  if (piece->size == 0) {
    piece = api::makeEvent<core::BufferElement>(size, self_);
    piece->userTag = buffer->userTag;
  }
  piece->size = size;
  download.file->enqueue(api::makeEvent<aDisk::AFileReadRequest>(piece, self_, download.next));
}

void Streamer::handleEvent(api::EventPtr event) {
  if (const auto* drained = api::event_cast<api::SinkDrainedEvent>(event))
    return readNext(std::dynamic_pointer_cast<core::BufferElement>(drained->element));
  const auto* completion = api::event_cast<aDisk::AFileCompletion>(event);
  if (completion == nullptr) return;  // the client has gone

  const auto& piece = api::event_cast<aDisk::AFileReadRequest>(completion->getRequest())->getBuffer();
  Download& download = downloadOf(*piece);
  const auto* read = api::event_cast<aDisk::AFileIOCompleted>(event);
  if (read != nullptr && read->sizeCompleted < piece->size) return;  // AFileEOFReached follows
  if (read != nullptr && !download.watch.hasBeenWritten()) {
    download.next += static_cast<std::int64_t>(piece->size);
    return replier_.send(*download.request, api::makeEvent<http::httpResponse>(200, "", piece), false);
  }
  // The header has promised more, so only a close can tell the client.
  download.request->getConnection()->close(nullptr);
  const bool changed = read != nullptr || api::event_cast<aDisk::AFileEOFReached>(event) != nullptr;
  throw api::EventHandlerException(changed ? download.request->getURL() + " changed while it was being sent"
                                           : event->toString());
}

}  // namespace haboob
