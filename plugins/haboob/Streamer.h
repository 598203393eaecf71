#pragma once

#include "Page.h"

namespace haboob {

/// The stage that sends files which are too large to hold. A download has one buffer, which goes round: read
/// by aDisk, sent, drained, and read into again. The buffer owns the download, so one that fails is simply
/// dropped.
class Streamer final : public api::EventHandlerIF {
 public:
  void init(api::ConfigDataIF& config) override;
  void handleEvent(api::EventPtr event) override;

  /// Any thread may call it.
  void begin(RequestPtr request, const Page& page, const Selection& selection) const;

 private:
  struct Download;
  static Download& downloadOf(const core::BufferElement& buffer);
  void readNext(const std::shared_ptr<core::BufferElement>& buffer) const;

  Replier replier_;
  api::SinkPtr self_;
};

}  // namespace haboob
