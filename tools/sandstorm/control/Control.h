#pragma once

#include "control/ControlSocket.h"
#include "control/Watcher.h"

namespace seda::sandstorm::runner {

/// All that can change a service, for as long as it lasts.
class Control {
 public:
  /// The socket may be null.
  Control(Deployment& deployment, const core::Logger& log, std::unique_ptr<ControlSocket> socket,
          bool watches)
      : controller_(deployment, log), socket_(std::move(socket)) {
    if (socket_) socket_->serve(controller_);
    if (watches) watcher_.emplace(deployment, controller_);
  }

 private:
  Controller controller_;
  const std::unique_ptr<ControlSocket> socket_;
  std::optional<Watcher> watcher_;
};

}  // namespace seda::sandstorm::runner
