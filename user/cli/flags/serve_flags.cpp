#include "cli/flags/serve_flags.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "base/units.hpp"
#include "cli/flags/config_file.hpp"
#include "cli/flags/flag_values.hpp"
#include "cli/flags/scope_flags.hpp"

namespace waitscope {
namespace {

constexpr std::uint64_t most_served_cgroups = 10'000;
/// The rings are drained several times a second, and each is resident twice over.
constexpr std::uint64_t flight_ring_bytes = std::uint64_t{512} << 10U;
constexpr std::uint64_t metrics_ring_bytes = std::uint64_t{256} << 10U;

std::optional<std::uint64_t> positive_time_ns(const Arguments& arguments, std::string_view name) {
  const auto time = duration_value(arguments, name);
  if (!time) return std::nullopt;
  if (time->count() == 0) throw UsageError(fmt::format("--{}: it must be above zero", name), "or leave it out");
  return static_cast<std::uint64_t>(time->count());
}

MetricsOptions read_metrics_options(const Arguments& arguments) {
  MetricsOptions options;
  if (const auto text = arguments.last("roll-up")) options.roll_up = parse_roll_up(*text);
  if (const auto text = arguments.last("max-cgroups")) {
    options.max_cgroups = to_number(*text).value_or(0);
    if (options.max_cgroups == 0 || options.max_cgroups > most_served_cgroups) {
      throw UsageError("--max-cgroups: '" + *text + "' is out of range", "give a number from 1 to 10000");
    }
  }
  options.expiry_ns = positive_time_ns(arguments, "expire").value_or(options.expiry_ns);
  return options;
}

FlightOptions read_flight_options(const Arguments& arguments) {
  FlightOptions options{.dir = arguments.last("flight-dir").value_or(""),
                        .trigger_ns = positive_time_ns(arguments, "trigger")};
  options.window_ns = positive_time_ns(arguments, "flight-window").value_or(options.window_ns);
  if (const auto text = arguments.last("flight-max-size")) options.max_bytes = parse_size(*text, "--flight-max-size");
  return checked_flight_options(options);
}

/// Checks each value, but not how the flags go together.
ServeOptions read_serve_values(const Arguments& arguments) {
  ServeOptions options{
      .live = read_live_options(arguments),
      .listen = parse_listen_address(arguments.last("listen").value_or(std::string(default_listen_address))),
      .metrics = read_metrics_options(arguments)};
  const FlightOptions flight = read_flight_options(arguments);
  if (arguments.has("flight-dir")) options.flight = flight;
  return options;
}

void add_serve_config(Arguments& arguments, const std::string& path) {
  std::vector<Flag> flags;
  for (const FlagGroup& group : serve_flags()) flags.insert(flags.end(), group.flags.begin(), group.flags.end());
  arguments.flags.erase("config");
  add_config_file(arguments, path, flags, [](const Arguments& line) {
    if (line.has("config")) throw UsageError("--config: one file cannot name another", "copy its lines here");
    read_serve_values(line);
  });
}

void check_serve_companions(const Arguments& arguments, const std::optional<std::string>& config) {
  const auto require = [&](std::string_view flag, std::string_view companion, std::string_view value) {
    if (!arguments.has(flag) || arguments.has(companion)) return;
    throw UsageError(fmt::format("--{} has no effect without --{}", flag, companion),
                     fmt::format("add --{}{}{}", companion, value, config ? " to " + *config : ""));
  };
  require("syscall", "syscalls", "");
  for (const char* flag : {"trigger", "flight-window", "flight-max-size"}) require(flag, "flight-dir", " DIR");
}

}  // namespace

std::vector<FlagGroup> serve_flags() {
  return {scope_flags(true),
          {"Metrics",
           {{0, "listen", "ADDRESS", "such as [::1]:9477, or :9477 for every address (default 127.0.0.1:9477)"},
            {0, "syscalls", "", "measure syscalls too, which slows those of every task a little"},
            {0, "no-reasons", "", "measure only waits for a CPU, and keep no right to read other processes"},
            {0,
             "roll-up",
             "RULE",
             "series per service (or container; the default), none (per cgroup), or a depth",
             {"service", "none"}},
            {0, "max-cgroups", "N", "how many get series; further ones count in (overflow) (default 300)"},
            {0, "expire", "TIME", "how long a cgroup's series outlast its last thread (default 5m)"}}},
          {"Flight recorder",
           {{0, "flight-dir", "DIR", "keep recent events in memory, and save them here on a trigger or SIGUSR1"},
            {0, "trigger", "TIME", "save when a thread has been stalled this long, such as 100ms"},
            {0, "flight-window", "TIME", "how much to save from before the trigger (default 10s)"},
            {0, "flight-max-size", "SIZE", "delete the oldest recordings to stay within SIZE (default 1G)"}}},
          {"Run",
           {{0, "config", "FILE", "read these flags from FILE, one a line; the command line wins"},
            {'d', "duration", "TIME", "stop after TIME, such as 500ms, 10 or 1h"}}}};
}

ServeOptions read_serve_options(Arguments arguments) {
  if (!arguments.command.empty()) {
    throw UsageError("serve runs no command", "start it separately, and give -p or --cgroup");
  }
  const auto config = arguments.last("config");
  if (config) add_serve_config(arguments, *config);
  ServeOptions options = read_serve_values(arguments);
  check_serve_companions(arguments, config);

  CaptureOptions& capture = options.live.capture;
  capture.endless = true;
  capture.sched_by = Grouping{{GroupKey::cgroup}};
  if (arguments.has("syscalls")) capture.syscalls_by = Grouping{{GroupKey::syscall}};
  capture.reasons = !arguments.has("no-reasons");
  options.live.can_spare_reasons = true;
  capture.ring_bytes = metrics_ring_bytes;
  if (options.flight) {
    const std::uint64_t trigger_ns = options.flight->trigger_ns.value_or(UINT64_MAX);
    capture.long_stall_ns = std::min(capture.long_stall_ns, trigger_ns);
    capture.is_urgent = trigger_ns < 1'000'000'000;
    capture.record_sched = true;
    capture.record_syscalls = arguments.has("syscalls");
    capture.ring_bytes = flight_ring_bytes;
  }
  return options;
}

}  // namespace waitscope
