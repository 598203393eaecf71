#pragma once

#include <map>
#include <string>

namespace haboob {

/// Reads DynamicHttp's file, whose lines are a URL and a class. Throws ConfigException, with the file and
/// line.
std::map<std::string, std::string> readPageList(const std::string& file);

}  // namespace haboob
