#include "base/error.hpp"

#include <cctype>
#include <cerrno>
#include <system_error>

namespace waitscope {

std::string errno_text(int code) {
  constexpr int kernels_enotsupp = 524;  // BPF returns it, and the C library has no text for it
  std::string text = std::generic_category().message(code == kernels_enotsupp ? EOPNOTSUPP : code);
  text[0] = static_cast<char>(std::tolower(static_cast<unsigned char>(text[0])));
  return text;
}

Error errno_error(std::string_view action, int code, std::string hint) {
  // Any action can be the one that runs out, and its own remedy would then mislead.
  if (code == EMFILE) hint = descriptors_remedy;
  if (code == ENFILE) hint = "the whole machine has too many open files: raise the sysctl fs.file-max";
  return {std::string(action) + ": " + errno_text(code), std::move(hint)};
}

}  // namespace waitscope
