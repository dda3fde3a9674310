// Runs the commands that the manual and the help show. Many trace the whole machine, so this is for a guest only.
#include <gmock/gmock.h>
#include <grp.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <fstream>
#include <iostream>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <thread>

#include "base/text.hpp"
#include "manual/shown_commands.hpp"
#include "support/kernel.hpp"
#include "support/paths.hpp"
#include "support/tracer.hpp"

namespace waitscope::test {
namespace {

namespace fs = std::filesystem;

constexpr uid_t nobody = 65534;
constexpr std::string_view shop_pid_word = "$SHOP";
constexpr int commands_at_once = 2;
constexpr const char* newest_recording = "waitscope-20260101-120000.wscope";

/// The machine that the examples assume: a Redis in its service's cgroup, a pod, a shop, recordings of them, and
/// programs to trace.
class ExampleMachine {
 public:
  ExampleMachine() {
    enter_private_mounts();
    checked(mount("tmpfs", "/var/tmp", "tmpfs", 0, nullptr), "mount /var/tmp");
    checked(chmod(top_.path().c_str(), 0755), "chmod");
    start_redis();
    start_pod();
    install_programs();
    make_files();
  }

  /// Changes only what cannot work as it is shown, or would take long.
  std::string adapt(const std::string& line) const {
    const bool needs_end = line.starts_with("sudo ") && line.find(" -d ") == std::string::npos &&
                           line.find(" -- ") == std::string::npos && line.find(" -r ") == std::string::npos &&
                           line.find(" --list") == std::string::npos;
    const std::set<std::string_view> tracers{"why", "sched",  "syscalls", "functions",
                                             "top", "stacks", "record",   "serve"};
    const auto has = [&](std::string_view text) { return line.find(text) != std::string::npos; };
    const bool is_about_shop = has("shop::") || has("waitscope functions") || has("function:") || has(" --in ");
    std::string adapted;
    std::string_view previous;
    for (const std::string_view word : split(line, " ")) {
      if (!adapted.empty()) adapted += ' ';
      if (previous == "-p") {
        adapted += is_about_shop ? std::string(shop_pid_word) : redis_.pid_text();
      } else if (previous == "-d") {
        adapted += "200ms";
      } else if (word == "/etc/waitscope.conf") {
        adapted += source_dir() / "packaging/waitscope.conf";
      } else if (word == "FILE" || word.starts_with("/var/tmp/flights/")) {
        adapted += is_about_shop ? "shop.wscope" : "incident.wscope";
      } else {
        adapted += word == "./waitscope" ? "waitscope" : word;
      }
      if (needs_end && previous.ends_with("waitscope") && tracers.contains(word)) adapted += " -d 200ms";
      previous = word;
    }
    return adapted;
  }

  /// In a folder of its own, and without privileges unless the line has `sudo`.
  void check(const ShownCommand& command) {
    SCOPED_TRACE(command.place + ": " + command.line);
    const std::vector<std::string_view> words = split(command.line, " ");
    const auto has = [&](std::string_view word) { return std::ranges::count(words, word) > 0; };
    const fs::path folder = make_folder(words);
    std::unique_lock port(default_port_, std::defer_lock);
    if (has("serve")) port.lock();

    const Args shell = has("top") ? Args{"script", "-qec", command.line, "/dev/null"}
                                  : Args{"bash", "-o", "pipefail", "-c", command.line};
    // It wakes a thousand times a second, which would swamp an emulated CPU under the commands that trace everything.
    std::optional<Child> shop;
    if (has(shop_pid_word)) shop.emplace(Args{shop_program_, "100000000"});
    Child child(environment() + Args{"SHOP=" + (shop ? std::to_string(shop->pid()) : "")} + shell, [&] {
      checked(chdir(folder.c_str()), "chdir");
      if (has("sudo")) return;
      checked(setgroups(0, nullptr), "setgroups");
      checked(setgid(nobody), "setgid");
      checked(setuid(nobody), "setuid");
    });
    if (has("top") && has("-r")) child.write_line("q");
    const Outcome outcome = child.wait();

    if (!command.refusal.empty()) {
      EXPECT_NE(outcome.status, 0);
      EXPECT_EQ(outcome.err, command.refusal);
      return;
    }
    // The status of `doctor` is its verdict.
    ASSERT_EQ(outcome.status, has("doctor") && !has("sudo") ? 1 : 0) << outcome.out << outcome.err;
    EXPECT_TRUE(has("-o") || !(outcome.out + outcome.err).empty()) << "it printed nothing";
    for (std::size_t word = 1; word < words.size(); ++word) {
      if (words[word - 1] == "-o" && words[word] != "-") EXPECT_GT(fs::file_size(folder / words[word]), 0U);
    }
  }

 private:
  void start_redis() {
    const fs::path& cgroups = ScratchCgroup::mount_point();
    const fs::path service = cgroups / "system.slice/redis.service";
    fs::create_directories(service);
    fs::create_directory(cgroups / "kubepods.slice");
    for (const fs::path& parent : {cgroups, service.parent_path()})
      write_text(parent / "cgroup.subtree_control", "+cpu");
    write_text(service / "cgroup.procs", redis_.pid_text());
    redis_.start();
  }

  void start_pod() {
    const std::string uid(32, 'a');
    const std::string id(64, 'b');
    checked(mount("tmpfs", "/var/log", "tmpfs", 0, nullptr), "mount /var/log");
    fs::create_directories("/var/log/pods/shop_api-1_" + uid);
    fs::create_directories("/var/log/containers/api-1_shop_app-" + id + ".log");
    const fs::path container = ScratchCgroup::mount_point() / "kubepods.slice" / ("pod" + uid) / id;
    fs::create_directories(container);
    write_text(container / "cgroup.procs", api_.pid_text());
    api_.start();
  }

  void install_programs() const {
    fs::create_directory(bin_);
    fs::copy_file(build_dir() / "waitscope", bin_ / "waitscope");
    const std::string nap = "exec sleep 0.1";
    const std::map<std::string, std::string> stand_ins{{"sudo", R"(exec "$@")"},
                                                       {"ssh", R"([ "$1" != -t ] || shift; shift; exec "$@")"},
                                                       {"man", "exec groff -man -Tascii"},
                                                       {"make", nap},
                                                       {"git", nap},
                                                       {"server", nap},
                                                       {"app", nap}};
    for (const auto& [name, script] : stand_ins) {
      std::ofstream(bin_ / name) << "#!/bin/sh\n" << script << '\n';
      fs::permissions(bin_ / name, fs::perms::all);
    }
  }

  void make_files() const {
    fs::create_directory(files_);
    // Examples read as far as --to 3s.
    const Outcome outcome = run_program(
        waitscope_command({"record", "-e", "sched,syscalls", "--stacks", "-p", redis_.pid_text(), "-d", "3.1s", "-o",
                           files_ / "incident.wscope", "-o", files_ / "trace.dat", "-o", files_ / "trace.tar.gz"}));
    if (outcome.status != 0) throw std::runtime_error("cannot record: " + outcome.err);
    for (const char* name : {"before.wscope", "after.wscope", newest_recording}) {
      fs::copy_file(files_ / "incident.wscope", files_ / name);
    }
    // A file goes by its content, whatever its name.
    for (const auto& [name, sample] :
         std::map<std::string, std::string>{{"app.strace", "f-ttt-T.strace.zst"},
                                            {"perf.data", "perf/sched.data.zst"},
                                            {"trace.pftrace", "perfetto/compact.pftrace.zst"},
                                            {"trace.html", "ftrace/markers.txt.zst"},
                                            {"atrace.ctrace", "ftrace/markers.txt.zst"},
                                            {"cpu.pb.gz", "pprof/cpu.pb.gz"}}) {
      fs::copy_file(source_dir() / "tests/formats/samples" / sample, files_ / name);
    }
    std::ofstream(files_ / "out.folded") << "main;run 3\n";
    for (const char* name : {"server", "app"}) fs::copy_file(bin_ / name, files_ / name);
    record_shop();
  }

  void record_shop() const {
    fs::copy_file(shop_program_, files_ / "shop");
    const Outcome outcome = run_program(waitscope_command(
        {"record", "-e", "sched,function:shop::*", "--field", "order->id", "--field", "order->state@both", "--field",
         "order->user->tier", "-o", files_ / "shop.wscope", "--", shop_program_, "300"}));
    if (outcome.status != 0) throw std::runtime_error("cannot record the shop: " + outcome.err);
  }

  /// It holds the files that the words name, but for outputs.
  fs::path make_folder(const std::vector<std::string_view>& words) {
    fs::path folder = top_ / std::to_string(folders_++);
    fs::create_directory(folder);
    checked(chown(folder.c_str(), nobody, nobody), "chown");
    std::set<fs::path> names{newest_recording};
    for (std::size_t word = 1; word < words.size(); ++word) {
      const fs::path name(words[word]);
      if (words[word - 1] != "-o" && name.is_relative() && is_regular_file(files_ / name)) names.insert(name);
    }
    for (const fs::path& name : names) {
      fs::copy_file(files_ / name, folder / name);
      checked(chown((folder / name).c_str(), nobody, nobody), "chown");
    }
    return folder;
  }

  Args environment() const { return {"env", "PATH=" + bin_.string() + ":/usr/bin:/bin", "USER=nobody", "TERM=xterm"}; }

  ScratchDir top_;
  fs::path bin_ = top_ / "bin";
  fs::path files_ = top_ / "files";
  Workload redis_{"nap 1000000 20000", {.name = "redis-server"}};
  Workload api_{"nap 1000000 20000", {.name = "api"}};
  fs::path shop_program_ = build_dir() / "tests/functions/shop";
  std::atomic<int> folders_ = 0;
  std::mutex default_port_;
};

TEST(Manual, EveryCommandThatIsShownRuns) {
  ASSERT_TRUE(in_guest()) << "it traces the whole machine and makes cgroups: run scripts/test manual";
  std::vector<ShownCommand> shown = commands_in_manual();
  ASSERT_GT(shown.size(), 20U);
  std::ranges::copy(commands_in_help(), std::back_inserter(shown));

  ExampleMachine machine;
  std::set<std::string> seen;
  std::vector<ShownCommand> commands;
  for (ShownCommand& command : shown) {
    command.line = machine.adapt(command.line);
    if (seen.insert(command.line).second) commands.push_back(command);
  }

  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t index = next++; index < commands.size(); index = next++) {
      EXPECT_NO_THROW(machine.check(commands[index])) << commands[index].place << ": " << commands[index].line;
      std::cout << commands[index].place + ": " + commands[index].line + "\n" << std::flush;
    }
  };
  std::vector<std::jthread> workers;
  for (int worker = 0; worker < commands_at_once; ++worker) workers.emplace_back(work);
  workers.clear();
  std::printf("ran %zu of %zu commands; the rest are repeats\n", commands.size(), shown.size());
}

}  // namespace
}  // namespace waitscope::test
