#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "base/fd.hpp"

namespace waitscope {

/// Returns 0, or the errno that stopped it. Waits if the descriptor is non-blocking and full.
int write_all(int fd, std::string_view bytes);

/// "cannot write WHAT: reason", with the remedy that fits the errno.
Error write_error(std::string_view what, int code);

/// A hidden file name that nobody can guess.
std::string temporary_name();

/// TMPDIR, or else /var/tmp or /tmp.
std::string scratch_folder();

struct ReservedName {
  std::string path;
  Fd reservation;  // keeps other runs off the name
};

/// For a name that we make up: null if a file has it, or another run is about to use it.
std::optional<ReservedName> reserve_name(const std::string& path);

/// A whole small file, such as those of /proc and /sys; null if it cannot be read.
std::optional<std::string> read_small_file(const std::string& path);

}  // namespace waitscope
