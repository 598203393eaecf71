#include <cppunit/extensions/TestFactoryRegistry.h>
#include <cppunit/ui/text/TestRunner.h>

#include "Conformance.h"

int main(int argc, char** argv) {
  test::Conformance::threadManager = argc > 1 ? argv[1] : "TPPTM";
  CppUnit::TextUi::TestRunner runner;
  CppUnit::Test* all = CppUnit::TestFactoryRegistry::getRegistry().makeTest();
  const bool anyTests = all->countTestCases() > 0;
  runner.addTest(all);
  return runner.run() && anyTests ? 0 : 1;
}
