// g++ takes a private type of one build for another than the same type of the next, so a swapped handler
// would not know its own events. Types that are kin pass for each other, in event_cast and in dynamic_cast.
//
// Their names are left alone, since the optimiser builds the address of a name into the code that compares
// it. Instead each type_info is turned into a subclass of what it was, which replaces the types of a
// dynamic_cast by their kin in its own build.
#pragma once

#include <typeinfo>
#include <vector>

namespace seda::sandstorm::core {

/// The private types that derive from QueueElementIF, in the library that has just been opened as `handle`.
/// That includes those which it has not recorded.
std::vector<const std::type_info*> findPrivateEventTypes(void* handle);

/// Their private bases become kin too. For one thread at a time, while any others cast.
void makeKin(const std::type_info& earlier, const std::type_info& later);

}  // namespace seda::sandstorm::core
