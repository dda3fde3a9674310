#include "cli/flags/event_list.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/text.hpp"

namespace waitscope {
namespace {

constexpr std::string_view function_item_prefix = "function:";

/// Where the first item of the list ends.
std::size_t end_of_event_item(std::string_view list) {
  // Each comes before any that starts it.
  constexpr auto operators = std::to_array<std::string_view>({"<=>", "<<", ">>", "->", "<", ">"});
  if (!trim(list).starts_with(function_item_prefix)) return std::min(list.find(','), list.size());
  int depth = 0;
  for (std::size_t at = 0; at < list.size(); ++at) {
    const auto* const sign =
        std::ranges::find_if(operators, [&](auto one) { return list.substr(at).starts_with(one); });
    if (sign != operators.end() && list.substr(0, at).ends_with("operator")) {
      at += sign->size() - 1;
    } else if (list[at] == ',' && depth <= 0) {
      return at;
    } else {
      depth += static_cast<int>(std::ranges::count(std::string_view("<([{"), list[at]) -
                                std::ranges::count(std::string_view(">)]}"), list[at]));
    }
  }
  return list.size();
}

}  // namespace

EventList read_event_list(const Arguments& arguments) {
  EventList events;
  for (const std::string& typed : arguments.all("events")) {
    if (typed.find_first_not_of(", \t\n") == std::string::npos) {
      throw UsageError("--events: the list is empty", "give at least one item");
    }
    for (std::string_view rest = typed; !rest.empty();) {
      const std::size_t end = end_of_event_item(rest);
      std::string_view item = trim(rest.substr(0, end));
      rest.remove_prefix(std::min(end + 1, rest.size()));
      if (item == "function" || item == "functions" || item == function_item_prefix) {
        throw UsageError("--events: '" + std::string(item) + "' names no function",
                         "write it as in function:shop::place");
      }
      const bool is_function = item.starts_with(function_item_prefix);
      if (is_function) item.remove_prefix(function_item_prefix.size());
      std::vector<std::string>& items = is_function ? events.functions : events.others;
      if (!item.empty() && std::ranges::count(items, item) == 0) items.emplace_back(item);
    }
  }
  return events;
}

}  // namespace waitscope
