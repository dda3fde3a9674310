#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/spool_file.hpp"
#include "formats/input.hpp"

namespace waitscope {

/// What a reader takes out of a container for another to read. It waits in a nameless file.
class Extract {
 public:
  void add(std::string_view bytes) {
    constexpr std::size_t written_at_once = std::size_t{256} << 10U;
    held_ += bytes;
    if (held_.size() >= written_at_once) flush();
  }
  void add_line(std::string_view line) {
    add(line);
    add("\n");
  }
  bool empty() const { return held_.empty() && file_.size() == 0; }

  /// Once, after the last `add`. `name` is the container's.
  Input& open(const std::string& name, InputOptions options) {
    flush();
    const auto read = [this](std::uint64_t offset, std::span<char> into) { file_.pread(offset, into); };
    return input_.emplace(name, InputBytes{file_.size(), read}, std::move(options));
  }

 private:
  void flush() {
    file_.append(held_);
    held_.clear();
  }

  std::string held_;
  SpoolFile file_;
  std::optional<Input> input_;
};

}  // namespace waitscope
