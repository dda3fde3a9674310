#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <vector>

#include "bench/contenders.hpp"
#include "bench/recordings.hpp"
#include "bench/report.hpp"
#include "bench/sections.hpp"
#include "support/paths.hpp"

namespace waitscope::bench {
namespace {

struct ReadRace {
  std::string ending;
  std::string peer_label;
  Command peer;            // the file's path is added
  double share_limit = 0;  // of the peer's time
  double events = 0;
  double peers_start_s = 0;  // which is not counted against it
  Usage ours{.seconds = 1e9};
};

Usage reading_usage(const std::string& path, int rounds) {
  return usage_of({waitscope_path(), "sched", "--read", path}, rounds);
}

/// The two take turns, so that a slow spell of the machine hits both.
void run_read_race(ReadRace& race, int rounds) {
  const double events = race.events;
  const std::string path = "long" + race.ending;
  race.peer.push_back(path);
  double peer_s = 1e9;
  for (int round = 0; round < rounds; ++round) {
    peer_s = std::min(peer_s, usage_of(race.peer, 1).seconds - race.peers_start_s);
    if (const Usage usage = reading_usage(path, 1); usage.seconds < race.ours.seconds) race.ours = usage;
  }
  print_row(race.peer_label, fmt::format("{:.0f}", peer_s * 1e9 / events), "");
  print_row("waitscope sched --read " + race.ending, fmt::format("{:.0f}", race.ours.seconds * 1e9 / events),
            fmt::format("{:.1f}", peer_s / race.ours.seconds),
            verdict(race.ours.seconds / peer_s, race.share_limit, " x its time"));
}

}  // namespace

void measure_read(const Options& options) {
  if (options.chosen({{.tool = "waitscope"}}).empty()) return;
  const int rounds = options.rounds.value_or(5);
  const Recording brief = record_switches("short.wscope", 1);
  const Recording whole = record_switches("long.wscope", kLongFactor);
  for (const std::string size : {"short", "long"}) {
    usage_of({waitscope_path(), "convert", size + ".wscope", "-o", size + ".dat", "-o", size + ".txt", "-o",
              size + ".pftrace"},
             1);
    usage_of({"trace-cmd", "report", size + ".dat"}, 1);
    std::filesystem::rename("printed", size + ".report");
  }

  const Command split_fields = {"mawk", "{ fields += NF } END { print fields }"};
  record_switches_with_perf("short.data", 1);
  const Recording perfs = record_switches_with_perf("long.data", kLongFactor);
  // With no query, it only loads the file.
  Command processor{"node", test::source_dir() / "tests/support/trace_processor.js",
                    test::source_dir() / "build/trace-processor"};
  usage_of({waitscope_path(), "convert", "short.wscope", "--to", "1us", "-o", "empty.pftrace"}, 1);
  processor.emplace_back("empty.pftrace");
  const double processors_start_s = usage_of(processor, rounds).seconds;
  processor.pop_back();
  std::vector<ReadRace> races = {
      {".dat", "trace-cmd report", {"trace-cmd", "report"}, 0.2, whole.events},
      {".txt", "mawk on the kernel's text", split_fields, 1, whole.events},
      {".report", "mawk on trace-cmd's text", split_fields, 1, whole.events},
      {".data", "perf sched timehist", {"perf", "sched", "timehist", "-i"}, 0.2, perfs.events},
      {".pftrace", "Perfetto's trace processor", processor, 0.333, whole.events, processors_start_s}};
  print_heading("Nanoseconds to read an event", "least", "x as fast");
  for (ReadRace& race : races) run_read_race(race, rounds);

  const double growth = whole.events / brief.events;
  print_heading(fmt::format("With {:.1f} times the events", growth), "x the time", "x memory");
  for (const ReadRace& race : races) {
    print_growth("waitscope sched --read " + race.ending, growth, reading_usage("short" + race.ending, rounds),
                 race.ours);
  }
}

}  // namespace waitscope::bench
