#pragma once

namespace seda::sandstorm::core {

/// A random number above 0 and below 1, for whatever the runtime decides by lot. Under a test harness it is
/// the same in every run, so that a test which passes once passes always.
double chance();

}  // namespace seda::sandstorm::core
