#pragma once

#include <string>
#include <string_view>

namespace waitscope {

// page/page.html with the styles and scripts of the report, the flame graph or `why`, as page.cmake joins them.
std::string_view page_source();
std::string_view flame_page_source();
std::string_view why_page_source();

/// One of those, with the data that its scripts read.
std::string page_with_data(std::string_view source, std::string_view json);
// The same in parts. The data may be given in any number of pieces.
std::string_view page_before_data(std::string_view source);
std::string page_data(std::string_view json);
std::string_view page_after_data(std::string_view source);

}  // namespace waitscope
