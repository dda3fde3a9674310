#include "support/expected_figures.hpp"

#include <gtest/gtest.h>

#include <array>
#include <fstream>
#include <nlohmann/json.hpp>

#include "formats/readers.hpp"
#include "timeline/timeline.hpp"

namespace waitscope::test {
namespace {

/// Empty for what is not one of the kernel's events.
std::string kernel_event_name(const Event& event) {
  constexpr std::array wake_names{"sched_waking", "sched_wakeup", "sched_wakeup_new"};
  return std::visit(
      Overloaded{[&](const Switch&) -> std::string { return event.synthetic ? "" : "sched_switch"; },
                 [&](const Wake& wake) -> std::string { return wake_names.at(static_cast<std::size_t>(wake.kind)); },
                 [](const Migrate&) -> std::string { return "sched_migrate_task"; },
                 [](const CallEnter&) -> std::string { return "sys_enter"; },
                 [](const CallExit&) -> std::string { return "sys_exit"; },
                 [](const TypedEvent& tracepoint) { return tracepoint.type->name; },
                 [](const auto&) { return std::string(); }},
      event.payload);
}

class FigureCounter : public EventSink, private TimelineObserver {
 public:
  explicit FigureCounter(RecordingFigures& figures) : figures_(figures) { timeline_.add_observer(*this, true); }

  void begin(const StreamHeader& header) override {
    figures_.header = header;
    figures_.end_ns = header.start_ns;
    timeline_.begin(header);
  }
  void event(const Event& event) override {
    EXPECT_GE(event.time_ns, std::exchange(figures_.end_ns, event.time_ns));
    if (const std::string name = kernel_event_name(event); !name.empty()) ++figures_.values["/events/" + name];
    timeline_.event(event);
  }
  void end(std::uint64_t end_ns) override {
    EXPECT_GE(end_ns, std::exchange(figures_.end_ns, end_ns));
    timeline_.end(end_ns);
    figures_.lost = timeline_.lost();
  }

 private:
  void add(const std::string& row, std::uint64_t ns) {
    ++figures_.values[row + "/count"];
    if (!figures_.header.facts.times) return;
    figures_.values[row + "/sum_ns"] += ns;
    figures_.values[row + "/max_ns"] = std::max(figures_.values[row + "/max_ns"], ns);
  }
  void on_wait(const Wait& wait) override {
    add("/waits/" + std::to_string(wait.task.tid), wait.end_ns - wait.start_ns);
  }
  void on_call(const Call& call) override {
    const std::string row = "/calls/" + syscall_name(call.entry.call);
    add(row, call.end_ns - call.start_ns);
    const bool is_restart = errno_name(call.error_code).starts_with("ERESTART") && call.error_code != ERESTART;
    figures_.values[row + "/restarts"] += is_restart ? 1 : 0;
    figures_.values[row + "/errors"] += call.error_code != 0 && !is_restart ? 1 : 0;
  }

  RecordingFigures& figures_;
  Timeline timeline_;
};

}  // namespace

std::map<std::string, std::uint64_t> RecordingFigures::under(const std::string& prefix) const {
  return {values.lower_bound(prefix + "/"), values.lower_bound(prefix + "0")};  // '0' follows '/'
}

RecordingFigures figures_of(const std::filesystem::path& recording) {
  RecordingFigures figures;
  FigureCounter counter(figures);
  figures.notes = read_recording(recording, counter, {.abi = Abi::x86_64}).notes;
  return figures;
}

void expect_figures(const std::filesystem::path& recording, const std::filesystem::path& expected_json) {
  const nlohmann::json expected = nlohmann::json::parse(std::ifstream(expected_json));
  auto actual = figures_of(recording).values;
  const nlohmann::json flat = expected.flatten();
  for (const auto& [key, value] : flat.items()) {
    if (value.is_null()) continue;
    EXPECT_EQ(actual[key], value.get<std::uint64_t>()) << key << " of " << recording;
    actual.erase(key);
  }
  for (const auto& [key, value] : actual) {
    const bool is_listed = expected.contains(key.substr(1, key.find('/', 1) - 1));
    EXPECT_TRUE(!is_listed || value == 0) << key << " of " << recording << " is " << value << ", and not expected";
  }
}

}  // namespace waitscope::test
