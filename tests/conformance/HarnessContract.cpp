#include <sandstorm/testing/testing.h>

#include "Conformance.h"

namespace test {

/// The test harness, as a CppUnit user has it.
class HarnessContract : public CppUnit::TestFixture {
  CPPUNIT_TEST_SUITE(HarnessContract);
  CPPUNIT_TEST(timerFiresByTheFakeClock);
  CPPUNIT_TEST_SUITE_END();

  void timerFiresByTheFakeClock() {
    SandstormConfig config(Strings{"global.defaultThreadManager=" + Conformance::threadManager});
    config.addStage("Timer", "TimerHandler", {"delay=60000", "next_handler=Next"});
    seda::sandstorm::testing::Harness harness(config);
    auto& next = harness.standIn("Next");
    harness.advance(5min);
    CPPUNIT_ASSERT_EQUAL(std::size_t{5}, next.events().size());
    CPPUNIT_ASSERT_THROW(next.take<Number>(), seda::sandstorm::testing::TestFailure);
  }
};

CPPUNIT_TEST_SUITE_REGISTRATION(HarnessContract);

}  // namespace test
