#pragma once

#include <sandstorm/core/spi/Host.h>

#include <nlohmann/json.hpp>

namespace seda::sandstorm::runner {

/// One process's part in a change. One thread gives it each step of that, as an object with a "step":
///
///   set       with "settings"
///   swap      with a "stage", and the "build" if another process has chosen that; the answer has the "build"
///   attempt
///   commit    the answer has the "pause", in milliseconds
///   abort
///
/// An answer with an "error" means that nothing is left of the change here.
class ChangeSteps {
 public:
  explicit ChangeSteps(core::Host& host) : changes_(host.changes()) {}

  nlohmann::json take(const nlohmann::json& step);

 private:
  core::Changes& changes_;
  std::unique_ptr<core::Change> change_;
};

}  // namespace seda::sandstorm::runner
