#include "formats/writers.hpp"

#include <fmt/core.h>

#include <array>
#include <vector>

#include "base/error.hpp"
#include "base/nearest.hpp"

namespace waitscope {

std::span<const WritableFormat> writable_formats() {
  static const std::array all{wscope_writer,   schedviz_writer, dat_writer,           text_writer,
                              perfetto_writer, chrome_writer,   gzipped_chrome_writer};
  return all;
}

const WritableFormat& pick_format(std::string_view path, std::string_view name,
                                  std::span<const WritableFormat> choices) {
  std::vector<std::string> names;
  std::vector<std::string> usual_endings;
  for (const WritableFormat& format : choices) {
    if (format.name == name) return format;
    for (const std::string_view ending : format.endings) {
      if (name.empty() && path.ends_with(ending)) return format;
    }
    names.emplace_back(format.name);
    usual_endings.emplace_back(format.endings.front());
  }
  if (!name.empty()) {
    throw UsageError(fmt::format("unknown format '{}'", name), suggest(name, names, "use " + join_alternatives(names)));
  }
  throw UsageError(
      fmt::format("cannot tell a format from the name '{}'", path),
      fmt::format("end it in {}, or give -f {}", join_alternatives(usual_endings), join_alternatives(names)));
}

}  // namespace waitscope
