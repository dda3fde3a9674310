#include "formats/strace/thread_files.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "base/error.hpp"
#include "base/text.hpp"
#include "formats/import/sorter.hpp"
#include "formats/lines/line_reader.hpp"
#include "formats/strace/step.hpp"
#include "formats/strace/syntax.hpp"

namespace waitscope::strace {
namespace {

constexpr std::uint64_t whole_day_ns = std::uint64_t{24} * 3600 * 1'000'000'000;

std::string_view without_compression_ending(std::string_view name) {
  for (const std::string_view ending : {".gz", ".zst", ".xz", ".bz2", ".lz4"}) {
    if (name.ends_with(ending)) name.remove_suffix(ending.size());
  }
  return name;
}

std::string_view before_tid(std::string_view name) {
  return name.substr(0, without_compression_ending(name).rfind('.'));
}

/// Puts the lines of all files on one clock. Those without a time of day or a date stay in the order of their files.
class MergedClock {
 public:
  void start_file() { last_ns_ = 0; }

  std::uint64_t time_of(const Prefix& prefix) {
    if (prefix.time_kind == TimeKind::since_1970) last_ns_ = std::max(last_ns_, prefix.time_ns);
    if (prefix.time_kind != TimeKind::of_day) return last_ns_;
    // It is on the day that puts it nearest to the line before, or to the first of all.
    if (first_ns_ == 0) first_ns_ = prefix.time_ns + whole_day_ns;
    const std::uint64_t from_ns = (last_ns_ != 0 ? last_ns_ : first_ns_) - whole_day_ns / 2;
    return last_ns_ =
               std::max(last_ns_, from_ns + (prefix.time_ns + whole_day_ns - from_ns % whole_day_ns) % whole_day_ns);
  }

 private:
  std::uint64_t first_ns_ = 0;
  std::uint64_t last_ns_ = 0;
};

}  // namespace

std::int32_t tid_in_name(std::string_view name) {
  name = without_compression_ending(name);
  const std::size_t dot = name.rfind('.');
  if (dot == std::string_view::npos) return untold_tid;
  name.remove_prefix(dot + 1);
  const std::uint64_t number = take_digits(name).value_or(0);
  return name.empty() && number < first_outside_tid ? static_cast<std::int32_t>(number) : untold_tid;
}

bool is_sibling_file(std::string_view path, std::string_view other) {
  const std::int32_t tid = tid_in_name(path);
  const std::int32_t other_tid = tid_in_name(other);
  return tid != untold_tid && other_tid != untold_tid && tid != other_tid && before_tid(path) == before_tid(other);
}

std::vector<std::string> thread_files(const std::string& path, const std::vector<std::string>& more) {
  std::vector<std::string> paths = more;
  std::error_code error;
  if (!more.empty()) {
    paths.insert(paths.begin(), path);
  } else if (const std::filesystem::path start = path; path != "-" && !std::filesystem::exists(start, error)) {
    for (const auto& entry :
         std::filesystem::directory_iterator(start.has_parent_path() ? start.parent_path() : ".", error)) {
      const std::string name = entry.path().filename();
      if (tid_in_name(name) != untold_tid && before_tid(name) == start.filename().native())
        paths.push_back(start.parent_path() / name);
    }
  }
  return paths;
}

Input& merge_thread_files(const std::vector<std::string>& paths, Extract& merged, const ReadOptions& options) {
  std::map<std::int32_t, std::string> by_tid;
  for (const std::string& path : paths) by_tid.emplace(tid_in_name(path), path);
  import::Sorter sorter;
  MergedClock clock;
  for (const auto& [tid, path] : by_tid) {
    Input input(path, {.on_progress = options.on_progress});
    if (const std::string_view start = input.peek(1 << 16);
        !start.empty() && !strace_reader.recognises(start) && start.find("+++ ") == std::string_view::npos) {
      throw Error(input.name() + " is not a log of strace", "give one recording, or the files NAME.TID of one run");
    }
    const std::string prefix = fmt::format("{} ", tid);
    clock.start_file();
    for (LineReader lines(input); lines.next();) {
      const ParsedLine parsed = parse_line(lines.line());
      // Any other line, such as a frame of -k, is no call of that thread.
      sorter.add(clock.time_of(parsed.prefix), parsed.kind != LineKind::other ? std::string_view(prefix) : "",
                 lines.line());
    }
    if (!input.fault().empty()) throw Error("cannot read " + input.name() + ": " + input.fault(), "copy it again");
  }
  sorter.play([&](std::uint64_t /*time_ns*/, std::string_view line) { merged.add_line(line); }, options.on_progress);
  return merged.open(terminal_safe(before_tid(paths[0])) + ".*", {.on_progress = options.on_progress});
}

}  // namespace waitscope::strace
