#include "Support.h"

namespace test {

std::string sourcePath(const std::string& relative) { return SOURCE_DIR "/" + relative; }
std::string buildPath(const std::string& relative) { return BUILD_DIR "/" + relative; }

}  // namespace test
