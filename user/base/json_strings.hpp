#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

namespace waitscope {

/// `depth` counts the objects and arrays around a string. `key` is the latest one, so a list's strings have the list's.
using JsonStringVisitor = std::function<void(std::size_t depth, std::string_view key, const std::string& value)>;

/// Builds no tree, so a hostile text takes no more memory than its length. Returns whether it was JSON to its end.
bool visit_json_strings(std::string_view text, const JsonStringVisitor& visit);

}  // namespace waitscope
