#include "Systemd.h"

#include <systemd/sd-daemon.h>

#include <chrono>
#include <format>

namespace seda::sandstorm::runner::systemd {

void tellReady(const char* status) { sd_notifyf(0, "READY=1\nSTATUS=%s", status); }

void tellReloading() {
  const auto now =
      std::chrono::floor<std::chrono::microseconds>(std::chrono::steady_clock::now().time_since_epoch());
  sd_notify(0, std::format("RELOADING=1\nMONOTONIC_USEC={}", now.count()).c_str());
}

void tellStopping() { sd_notify(0, "STOPPING=1"); }

}  // namespace seda::sandstorm::runner::systemd
