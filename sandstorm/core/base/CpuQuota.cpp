#include <sandstorm/core/base/CpuQuota.h>

#include <climits>
#include <fstream>

namespace seda::sandstorm::core {
namespace {

long quotaOf(const std::filesystem::path& group) {
  long quota = 0;  // "max" and -1 are none
  long period = 0;
  std::ifstream(group / "cpu.max") >> quota >> period;
  std::ifstream(group / "cpu.cfs_quota_us") >> quota;
  std::ifstream(group / "cpu.cfs_period_us") >> period;
  return quota > 0 && period > 0 ? (quota + period - 1) / period : INT_MAX;
}

}  // namespace

long cpuQuota(const std::filesystem::path& membership, const std::filesystem::path& mounts) {
  long cpus = INT_MAX;
  std::ifstream lines(membership);
  // "4:cpu,cpuacct:/path" in version 1, where `cpu` leads to the mount, and "0::/path" in version 2.
  for (std::string number, controllers, path; std::getline(lines, number, ':') &&
                                              std::getline(lines, controllers, ':') &&
                                              std::getline(lines, path);) {
    if (!controllers.empty() && !("," + controllers + ",").contains(",cpu,")) continue;
    // A container may see the host's path, but have only its own group mounted, as the root.
    for (auto group = std::filesystem::path(path).relative_path();; group = group.parent_path()) {
      cpus = std::min(cpus, quotaOf(mounts / (controllers.empty() ? "" : "cpu") / group));
      if (group.empty()) break;
    }
  }
  return cpus;
}

}  // namespace seda::sandstorm::core
