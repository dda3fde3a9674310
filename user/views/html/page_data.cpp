#include "views/html/page_source.hpp"

namespace waitscope {
namespace {

constexpr std::string_view page_data_mark = "{{data}}";

}  // namespace

std::string_view page_before_data(std::string_view source) { return source.substr(0, source.find(page_data_mark)); }

std::string_view page_after_data(std::string_view source) {
  return source.substr(source.find(page_data_mark) + page_data_mark.size());
}

std::string page_data(std::string_view json) {
  std::string data;
  // Without a `<`, nothing in the data can end its element or open a comment.
  for (const char byte : json) {
    if (byte == '<') {
      data += "\\u003c";
    } else {
      data += byte;
    }
  }
  return data;
}

std::string page_with_data(std::string_view source, std::string_view json) {
  return std::string(page_before_data(source)).append(page_data(json)).append(page_after_data(source));
}

}  // namespace waitscope
