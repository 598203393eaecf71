#include <sandstorm/core/base/CpuQuota.h>

#include <climits>

#include "support/Testing.h"

namespace test {
namespace {

TEST(CpuQuota, IsTheTightestOnTheWayUpInEitherVersion) {
  const TempDir dir;
  const auto quotaFor = [&](const std::string& membership) {
    return cpuQuota(dir.write("membership", membership), dir.path("mounts"));
  };
  dir.write("mounts/a/cpu.max", "250000 100000\n");
  dir.write("mounts/a/b/cpu.max", "max 100000\n");
  EXPECT_EQ(quotaFor("0::/a/b\n"), 3);
  EXPECT_EQ(quotaFor("0::/\n"), INT_MAX);

  for (const auto& [group, quota] :
       std::map<std::string, std::string>{{"", "800000"}, {"x", "150000"}, {"x/y", "-1"}}) {
    dir.write("mounts/cpu/" + group + "/cpu.cfs_quota_us", quota + "\n");
    dir.write("mounts/cpu/" + group + "/cpu.cfs_period_us", "100000\n");
  }
  EXPECT_EQ(quotaFor("5:cpuset:/other\n4:cpu,cpuacct:/x/y\n0::/\n"), 2);
  EXPECT_EQ(quotaFor("5:cpuset:/x\n4:cpuacct,cpu:/docker/unmounted\n"), 8);
  EXPECT_EQ(quotaFor(""), INT_MAX);
}

}  // namespace
}  // namespace test
