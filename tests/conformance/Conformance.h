#pragma once

#include <cppunit/extensions/HelperMacros.h>

#include "support/Support.h"

namespace test {

/// A running Sandstorm under the thread manager that the command line names, and a queue to collect into.
class Conformance : public CppUnit::TestFixture {
 public:
  static inline std::string threadManager;

  void setUp() override {
    log = std::make_unique<CapturedLog>();
    out = std::make_shared<FiniteQueue>();
    sandstorm = std::make_unique<Sandstorm>(config());
  }

  void tearDown() override {
    sandstorm.reset();
    out.reset();
    log.reset();
  }

 protected:
  [[nodiscard]] SandstormConfig config() const {
    return log->config({"global.defaultThreadManager=" + threadManager});
  }
  [[nodiscard]] ManagerIF& manager() const { return sandstorm->getManager(); }

  std::unique_ptr<CapturedLog> log;
  std::shared_ptr<FiniteQueue> out;
  std::unique_ptr<Sandstorm> sandstorm;
};

}  // namespace test
