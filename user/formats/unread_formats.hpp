#pragma once

#include <string>
#include <string_view>

namespace waitscope {

/// If an input starts as a format does that we know but do not read, throws an Error with the way to convert it.
void refuse_unread_format(const std::string& name, std::string_view start);
/// The same for what a reader might have taken, once none has.
void refuse_unread_layout(const std::string& name, std::string_view start);

}  // namespace waitscope
