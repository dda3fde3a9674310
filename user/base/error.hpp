#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace waitscope {

/// What failed and why, in one line, with the remedy in another. `main` catches it.
class Error : public std::runtime_error {
 public:
  Error(const std::string& cause, std::string hint) : std::runtime_error(cause), hint_(std::move(hint)) {}
  const std::string& hint() const { return hint_; }

 private:
  std::string hint_;
};

/// The command line itself is wrong: exit status 2.
class UsageError : public Error {
 public:
  using Error::Error;
};

inline constexpr std::string_view descriptors_remedy = "raise `ulimit -n`, or LimitNOFILE in a systemd unit";

/// As part of a sentence: "permission denied".
std::string errno_text(int code);
/// "ACTION: the text of CODE". A want of descriptors gets its own hint.
Error errno_error(std::string_view action, int code, std::string hint);

}  // namespace waitscope
