#include "host/process_start.hpp"

#include "base/file_io.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace waitscope {

std::optional<std::uint64_t> start_of_live_process(const std::string& folder) {
  // Counted from the state, which follows the name. The name may hold spaces and brackets.
  constexpr std::size_t flags_field = 6;
  constexpr std::size_t start_field = 19;
  constexpr std::uint64_t pf_exiting = 4;
  const std::string stat = read_small_file(folder + "/stat").value_or("");
  const auto fields = split(std::string_view(stat).substr(stat.rfind(')') + 1), " \n");
  if (fields.size() <= start_field || (to_number(fields[flags_field]).value_or(0) & pf_exiting) != 0)
    return std::nullopt;
  return to_number(fields[start_field]);
}

}  // namespace waitscope
