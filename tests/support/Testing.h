// What a GoogleTest file includes.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "Support.h"

namespace test {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

/// Whether `text` holds every one of `parts`.
inline ::testing::AssertionResult mentions(const std::string& text, const Strings& parts) {
  for (const std::string& part : parts) {
    if (!text.contains(part)) return ::testing::AssertionFailure() << "no '" << part << "' in:\n" << text;
  }
  return ::testing::AssertionSuccess();
}

/// The message of the Error that `action` throws.
template <class Error>
std::string messageOf(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "(nothing was thrown)";
}

/// For stress tests: the shared pool with one worker, with two that spin or not, and with more than there are
/// cores.
inline const std::vector<Strings> kEachPool{{"global.TPPTM.numCpus=1"},
                                            {"global.TPPTM.numCpus=2"},
                                            {"global.TPPTM.numCpus=2", "global.TPPTM.spinMicros=200"},
                                            {"global.TPPTM.numCpus=16"}};

/// A test that runs under each thread manager.
class UnderEachManager : public ::testing::TestWithParam<std::string> {
 protected:
  [[nodiscard]] SandstormConfig config(Strings settings = {}) const {
    settings.push_back("global.defaultThreadManager=" + GetParam());
    return log.config(settings);
  }

  CapturedLog log;
};

#define RUN_UNDER_EACH_MANAGER(Suite)                                    \
  INSTANTIATE_TEST_SUITE_P(, Suite, ::testing::Values("TPPTM", "TPSTM"), \
                           [](const auto& run) { return run.param; })

}  // namespace test
