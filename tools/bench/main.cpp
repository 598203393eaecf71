// Takes one measurement and prints its figures as JSON. tools/bench/run starts a fresh process for each, so
// that no contestant's threads or heap are left for the next.
#include <iostream>
#include <nlohmann/json.hpp>

#include "Measurement.h"

int main(int argc, char** argv) try {
  const bench::Arguments words(argv + 1, argv + argc);
  if (words.empty() || !bench::measurements().contains(words.front())) {
    std::cerr << "Usage: sandstorm-bench MEASUREMENT [ARGUMENT]...\nMeasurements:";
    for (const auto& measurement : bench::measurements()) std::cerr << ' ' << measurement.first;
    std::cerr << '\n';
    return 2;
  }
  std::cout << nlohmann::json(bench::measurements().at(words.front())({words.begin() + 1, words.end()}))
            << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << "sandstorm-bench: " << error.what() << '\n';
  return 1;
}
