#include "capture/load_errors.hpp"

#include <cerrno>

#include "base/shortage.hpp"
#include "capture/prerequisites.hpp"

namespace waitscope {
namespace {

Error explain_bpf_failure(std::string_view action, int code) {
  // Short of either, libbpf concludes that the kernel lacks BTF or some feature. A load that failed has freed its own.
  constexpr std::size_t descriptors_for_loading = 64;
  constexpr std::size_t bytes_for_loading = std::size_t{64} << 20U;
  if (code == EMFILE) return errno_error(action, code, "");
  if (code != EPERM && code != EACCES) {
    if (const auto remedy = memory_limit_remedy(bytes_for_loading)) return errno_error(action, ENOMEM, *remedy);
    if (spare_descriptors(descriptors_for_loading) < descriptors_for_loading) return errno_error(action, EMFILE, "");
  }
  // An old kernel gives all manner of errors for what it does not know.
  if (code != ENOMEM) {
    const Check kernel = check_running_kernel(false);
    if (!kernel.is_ok()) return {std::string(action) + ": " + kernel.detail, kernel.remedy};
  }
  switch (code) {
    case EPERM:
      return errno_error(action, code,
                         std::string(privileges_remedy) + "; in a container, on the host's user namespace");
    case EACCES:
      return {std::string(action) + ": this kernel's verifier refused them",
              "that is a fault in waitscope: report it with the output of a run with WAITSCOPE_DEBUG=1"};
    case ENOMEM:
      return errno_error(action, code, "free some memory, or use a smaller --buffer-size");
    default:
      return errno_error(action, code, "a run with WAITSCOPE_DEBUG=1 shows the kernel's reason");
  }
}

}  // namespace

LoadError load_error(std::string_view action, int code) { return LoadError(explain_bpf_failure(action, code)); }

void check_bpf(int result, std::string_view action) {
  if (result < 0) throw load_error(action, errno);
}

}  // namespace waitscope
