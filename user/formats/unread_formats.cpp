#include "formats/unread_formats.hpp"

#include <array>

#include "base/error.hpp"

namespace waitscope {
namespace {

using namespace std::string_view_literals;

struct UnreadFormat {
  std::string_view start;
  std::string_view holds;  // in its first kilobyte
  std::string_view what;
  std::string_view remedy;
};

constexpr std::string_view to_perf_text = "convert it: perf script --ns -i FILE > perf.txt";
constexpr std::string_view read_perf_data = "give the perf.data that it was made from";
constexpr std::string_view old_pprof = "a profile in one of pprof's old formats";
constexpr std::string_view to_pprof = "convert it: go tool pprof -proto PROGRAM FILE > profile.pb.gz";
constexpr std::string_view ctf_trace = "a part of a trace in CTF, as LTTng writes";
constexpr std::string_view print_ctf =
    "no tool converts it to a format that waitscope reads; babeltrace2 FOLDER prints it, and Trace Compass shows it";

constexpr auto unread_formats = std::to_array<UnreadFormat>({
    {"2ELIFREP", "", "a perf.data from a big-endian machine", to_perf_text},
    {"PERFFILE", "", "a perf.data from before Linux 3.4", to_perf_text},
    {"SIMPLEPERF", "", "a report of simpleperf", read_perf_data},
    {"", "  task name                       wait time  sch delay", "the output of perf sched timehist", read_perf_data},
    {"", "|   Runtime ms  | Switches |", "the output of perf sched latency", read_perf_data},
    {"#", "\n# Total Lost Samples: ", "the output of perf report", read_perf_data},
    {"\n Summary of events:", "", "the summary of perf trace, without its calls",
     "run perf trace without -s, or with -S for both"},
    {"packet {", "", "a Perfetto trace in protobuf's text form",
     "convert it: protoc --encode=perfetto.protos.Trace perfetto_trace.proto < FILE > trace.pftrace"},
    {"\x10\x00\x04\x46\x78\x54\x16\x00"sv, "", "a trace in Fuchsia's format",
     "convert it: traceconv systrace FILE trace.txt"},
    {"PK\x03\x04", "", "a zip archive", "unpack it with unzip FILE, and give the trace in it"},
    {"7z\xbc\xaf", "", "a 7-Zip archive", "unpack it with 7z x FILE, and give the trace in it"},
    {"FLR\0"sv, "", "a recording of Java Flight Recorder",
     "convert it with async-profiler: jfrconv -o collapsed FILE java.folded"},
    {"go 1.", " trace\0"sv, "an execution trace of Go", "convert it: go tool trace -pprof=sync FILE > sync.pb.gz"},
    {"\0\0\0\0\0\0\0\0\3\0\0\0\0\0\0\0"sv, "", old_pprof, to_pprof},
    {"heap profile: ", "", old_pprof, to_pprof},
    {"goroutine profile: ", "", old_pprof, to_pprof},
    {"--- contention", "", old_pprof, to_pprof},
    {"--- mutex:", "", old_pprof, to_pprof},
    {"\xc1\x1f\xfc\xc1", "", ctf_trace, print_ctf},
    {"\x57\x1d\xd1\x75", "", ctf_trace, print_ctf},
    {"/* CTF ", "", ctf_trace, print_ctf},
    {"{", "speedscope.app/file-format", "a profile in speedscope's format",
     "have its profiler write folded stacks, as py-spy record -f raw does"},
    {"{", "\"callFrame\"", "a CPU profile of V8",
     "record with perf record -g and node --perf-basic-prof, and give the output of perf script"},
    {"\x7f\x45LF", "", "a program, a library or a core dump",
     "to trace a program, put -- before it: waitscope why -- PROGRAM"},
});

}  // namespace

void refuse_unread_format(const std::string& name, std::string_view start) {
  start = start.substr(0, 1024);
  for (const UnreadFormat& format : unread_formats) {
    if (start.starts_with(format.start) && start.find(format.holds) != std::string_view::npos)
      throw Error(name + " is " + std::string(format.what) + ", which waitscope does not read",
                  std::string(format.remedy));
  }
}

void refuse_unread_layout(const std::string& name, std::string_view start) {
  for (const std::string_view sign :
       {" sched:sched_"sv, "syscalls:sys_e"sv, " cpu-clock:"sv, " ([kernel.kallsyms])"sv}) {
    if (start.find(sign) != std::string_view::npos) {
      throw Error(name + " is perf script's text, but lacks a column that waitscope needs",
                  "run perf script without -F and -L, or give the perf.data itself");
    }
  }
}

}  // namespace waitscope
