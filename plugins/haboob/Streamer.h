#pragma once

#include "Page.h"

namespace haboob {

/// The stage that sends files which are too large to hold. A download is a series of regions of the file,
/// each sent when the last has drained. Its last few bytes are read instead, and sent only if the file is
/// still as it was, so that a download which has met a write is cut short. The piece that is on its
/// way owns the download, so one that fails is simply dropped.
class Streamer final : public api::EventHandlerIF {
 public:
  void init(api::ConfigDataIF& config) override;
  void handleEvent(api::EventPtr event) override;

  /// Any thread may call it.
  void begin(RequestPtr request, const Page& page, const Selection& selection) const;

  /// No download will begin any more, so its stage ends when the last is over.
  void retire();

 private:
  struct Download;
  using DownloadPtr = std::shared_ptr<Download>;

  [[nodiscard]] std::shared_ptr<aDisk::AFileRegion> nextRegion(const DownloadPtr& download) const;
  void sendMore(const DownloadPtr& download) const;
  void sendTail(const aDisk::AFileCompletion& completion) const;

  Replier replier_;
  api::SinkPtr self_;
  std::weak_ptr<api::StageIF> stage_;
  const std::shared_ptr<void> token_ = std::make_shared<bool>();  ///< Each download has it.
  core::ssTimer timer_;
};

}  // namespace haboob
