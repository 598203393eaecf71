#pragma once

#include <unordered_map>

#include "Haboob.h"

namespace haboob {

/// Reads the list of dynamic pages, and makes a stage for each, with the settings of its own stage.
class DynamicHttp final : public api::EventHandlerIF {
 public:
  void init(api::ConfigDataIF& config) override;
  void handleEvent(api::EventPtr event) override;

  /// Null unless `path` is a dynamic page. Any thread may call it once init() has returned.
  [[nodiscard]] api::SinkIF* sinkFor(const std::string& path) const {
    const auto page = pages_.find(path);
    return page != pages_.end() ? page->second.get() : nullptr;
  }

 private:
  Replier replier_;
  std::unordered_map<std::string, api::SinkPtr> pages_;
};

}  // namespace haboob
