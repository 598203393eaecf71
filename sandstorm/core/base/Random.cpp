#include <sandstorm/core/base/Clock.h>
#include <sandstorm/core/base/Random.h>
#include <sandstorm/core/spi/Chance.h>

#include <cmath>
#include <random>

namespace seda::sandstorm::core {

std::uint64_t randomId() {
  thread_local std::mt19937_64 random = [] {
    std::random_device device;
    std::seed_seq seed{device(), device(), device(), device()};
    return std::mt19937_64(seed);
  }();
  return std::max<std::uint64_t>(random(), 1);
}

double chance() {
  const std::uint64_t bits = VirtualTime::current != nullptr ? VirtualTime::current->draw() : randomId();
  return std::ldexp(static_cast<double>(bits >> 11 | 1), -53);  // as many bits as a double holds exactly
}

}  // namespace seda::sandstorm::core
