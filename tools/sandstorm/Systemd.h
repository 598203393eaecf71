// What a service of `Type=notify` tells systemd. Outside one, these do nothing.
#pragma once

namespace seda::sandstorm::runner::systemd {

/// Also when a reload is over. `status` is one line, for `systemctl status`.
void tellReady(const char* status = "");
void tellReloading();
void tellStopping();

}  // namespace seda::sandstorm::runner::systemd
