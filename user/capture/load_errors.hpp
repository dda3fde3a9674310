#pragma once

#include <string>
#include <string_view>

#include "base/error.hpp"

namespace waitscope {

inline constexpr std::string_view privileges_remedy = "run with sudo, or grant CAP_BPF and CAP_PERFMON";

/// The machine does not take the probes. Its hint goes on to name `doctor`.
class LoadError : public Error {
 public:
  explicit LoadError(const Error& error)
      : Error(error.what(), error.hint() + "; `waitscope doctor` checks the rest"), remedy_(error.hint()) {}
  /// The hint without that.
  const std::string& remedy() const { return remedy_; }

 private:
  std::string remedy_;
};

/// A failure of the bpf syscall, with the remedy that fits its errno.
LoadError load_error(std::string_view action, int code);
/// Throws one if the result of a call to libbpf is negative.
void check_bpf(int result, std::string_view action);

}  // namespace waitscope
