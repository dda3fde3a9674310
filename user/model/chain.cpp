#include "model/chain.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"

namespace waitscope {

std::string chain_text(const Chain& chain) {
  std::vector<std::string> names;
  for (const ChainLink& link : chain) names.push_back(terminal_safe(link.comm));
  if (chain.empty()) return "";
  return fmt::format("{}{}{}", fmt::join(names, " < "), chain.back().is_rival ? "" : ", ",
                     chain.back().is_rival ? "" : entry_of(chain.back().reason).key);
}

std::string code_text(const Stack& stack) {
  constexpr std::size_t shown = 3;
  std::vector<std::string> names;
  for (const bool in_kernel : {false, true}) {
    for (auto frame = stack.frames.rbegin(); frame != stack.frames.rend() && names.size() < shown; ++frame) {
      if (frame->in_kernel != in_kernel || frame->name.empty() || is_in_runtime(*frame)) continue;
      names.push_back(terminal_safe(frame->name.substr(0, frame->name.find('(', 1))));
    }
    if (!names.empty()) break;
  }
  return fmt::format("{}", fmt::join(names, " < "));
}

}  // namespace waitscope
