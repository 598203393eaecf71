#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace seda::sandstorm::core {

/// "; did you mean a or b?" for the `known` names that `name` is a likely slip for, or "" if there are none.
/// A dotted name also matches by its last part, so "Discount" finds "com.example.Discount".
std::string didYouMean(std::string_view name, const std::vector<std::string>& known);

/// The known name that is the fewest edits from `name`, however far that is. `known` is not empty.
std::string nearestName(std::string_view name, const std::vector<std::string>& known);

/// `text` between quotes, shortened and without control characters, for an error message.
std::string quote(std::string_view text);

}  // namespace seda::sandstorm::core
