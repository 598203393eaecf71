#pragma once

#include <filesystem>

namespace seda::sandstorm::core {

/// The tightest quota from a process's cgroup up to the root, under version 1 or 2, rounded up to whole CPUs.
/// INT_MAX if there is none. `membership` is the process's file of that name in /proc, and `mounts` is where
/// cgroups are mounted.
long cpuQuota(const std::filesystem::path& membership, const std::filesystem::path& mounts);

}  // namespace seda::sandstorm::core
