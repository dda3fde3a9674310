#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "base/text.hpp"
#include "base/units.hpp"
#include "views/html/page_source.hpp"
#include "views/json_writer.hpp"
#include "views/stacks/stack_paths.hpp"
#include "views/stacks/stack_view.hpp"
#include "views/summary_text.hpp"

namespace waitscope {
namespace {

/// Writes `names`, and `paths` as page/tree.js reads them. Paths are sorted, and leave out what they share with the
/// one before, so that a page grows with the nodes of the tree and not with the depth of each stack.
void write_flame_paths(JsonWriter& json, const StackPaths& paths, const std::function<void()>& pass_on) {
  json.key("names").array([&] {
    for (const std::string& label : paths.labels()) {
      json.value(label);
      pass_on();
    }
  });
  json.key("paths").array([&] {
    std::vector<std::uint32_t> last;
    paths.for_each([&](std::span<const std::uint32_t> path, thread_state state, std::uint64_t ns) {
      const auto fresh = std::ranges::mismatch(path, last).in1;
      json.array([&] {
        json.value(ns);
        json.value(static_cast<int>(state));
        json.value(fresh - path.begin());
        std::for_each(fresh, path.end(), [&](std::uint32_t name) { json.value(name); });
      });
      last.assign(path.begin(), path.end());
      pass_on();
    });
  });
}

}  // namespace

void stacks_flame_graph(const StackProfile& profile, const StackViewOptions& options, const WritePiece& write) {
  std::string data;
  JsonWriter json(data);
  const auto pass_on = [&] { write(page_data(std::exchange(data, {}))); };
  write(page_before_data(flame_page_source()));
  json.object([&] {
    const std::vector<std::string>& command = profile.scope.command;
    json.key("version").value(WAITSCOPE_VERSION);
    const StackFilter& filter = profile.filter;
    json.key("title").value(profile.facts.counted_samples || filter.states[STATE_UNKNOWN] ? "Profile"
                            : !filter.has_samples()                                       ? "Time off the CPU"
                            : filter.has_spans()                                          ? "Time on and off the CPU"
                                                                                          : "Time on the CPU");
    json.key("isCounted").value(profile.facts.counted_samples);
    // A page is sent on, and arguments may hold secrets.
    json.key("program").value(command.empty() ? "" : terminal_safe(command[0].substr(command[0].rfind('/') + 1)));
    json.key("ended").value(profile.end_unix_ns ? format_iso_time(*profile.end_unix_ns) : "");
    json.key("totals").value(stack_totals_text(profile));
    json.key("notes").array([&] {
      for (const std::string& note : stack_notes(profile)) json.value(note);
      json.value(losses_text(profile.lost));
    });
    write_flame_paths(json, StackPaths(profile, options.by), pass_on);
  });
  pass_on();
  write(page_after_data(flame_page_source()));
}

}  // namespace waitscope
