#include "cli/flags/serve_flags.hpp"

#include <gmock/gmock.h>

#include <fstream>

#include "support/error_of.hpp"
#include "support/paths.hpp"

namespace waitscope {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

ServeOptions configured_by(const std::string& text, std::vector<std::string> words = {}) {
  const test::ScratchDir folder;
  std::ofstream(folder / "my.conf") << text;
  words.insert(words.end(), {"--config", folder / "my.conf"});
  return read_serve_options(parse_arguments(serve_command(), words));
}

TEST(ServeConfig, ReadsAsPeopleSaveIt) {
  const std::string clean = "--listen [::1]:80\n--syscalls\n--comm Web #1\n--comm a b\n";
  std::string utf16 = "\xff\xfe";
  for (const char c : clean) utf16 += {c, 0};
  for (const std::string& text : std::vector<std::string>{
           clean, utf16, "\xef\xbb\xbf# title\r\n\r\n --listen=[::1]:80 \r\n--syscalls\t# why\r\n--comm Web,a b",
           "; title\rlisten = \"[::1]:80\"\rSyscalls = yes\rcomm: 'Web' # one\rcomm\t\"a b\"\r",
           "\u2013listen\u00a0[::1]:80 \\\n--syscalls \\\n--comm \"Web, a b\"\n"}) {
    const ServeOptions options = configured_by(text);
    EXPECT_EQ(options.listen.text(), "[::1]:80") << text;
    EXPECT_TRUE(options.live.capture.syscalls_by) << text;
    EXPECT_THAT(options.live.capture.scope.comms, ElementsAre("Web", "a b")) << text;
  }
  EXPECT_FALSE(configured_by("syscalls = off").live.capture.syscalls_by);
  EXPECT_FALSE(configured_by("listen :80").listen.is_loopback());
  EXPECT_EQ(configured_by("flight_dir '/a #1'").flight.value().dir, "/a #1");
}

TEST(ServeConfig, TheCommandLineWins) {
  const ServeOptions options = configured_by("--listen 1\n-p 5\n-C 0\n--cgroup /gone\n--trigger 1s",
                                             {"--listen=2", "-p7", "--cgroup=/", "--flight-dir=/a"});
  EXPECT_EQ(options.listen.port, 2);
  EXPECT_THAT(options.live.capture.scope.pids, ElementsAre(7));
  EXPECT_THAT(options.live.capture.scope.cpus, ElementsAre(0));
  EXPECT_EQ(options.flight.value().trigger_ns, 1'000'000'000U);
}

TEST(ServeConfig, AnErrorNamesTheLineAndTheRemedy) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"--lisen 80", "my.conf:3: unknown flag '--lisen' | did you mean --listen?"},
      {"--listen", "my.conf:3: --listen needs a value | write --listen ADDRESS"},
      {"--listen 99999", "my.conf:3: --listen: '99999' has a port above"},
      {"--trigger soon", "my.conf:3: --trigger: "},
      {"--flight-window 2h", "my.conf:3: --flight-window: "},
      {"--syscalls maybe", "my.conf:3: --syscalls takes no value"},
      {"--comm a --syscalls", "my.conf:3: '--syscalls' looks like a second flag"},
      {"--comm 'a", "my.conf:3: a quote is not closed"},
      {"--comm 'a' 'b'", "my.conf:3: ''b'' follows the value"},
      {"--comm \u201ca b\u201d", "my.conf:3: the value is in a word processor's curly quotes | type straight ones"},
      {"--comm \u2018a\u2019", "my.conf:3: the value is in a word processor's curly quotes"},
      {"--comm a\x1a", "my.conf:3: the line has ^Z, with which DOS ends a file | remove it"},
      {"\ufeff--syscalls", "my.conf:3: the line has a byte order mark past the file's start"},
      {"--flight-dir ~/a", "my.conf:3: no shell expands '~/a'"},
      {"--config other", "my.conf:3: --config: one file cannot name another"},
      {"--trigger 1s", "--trigger has no effect without --flight-dir | add --flight-dir DIR to "},
      {std::string(70'000, '#'), "my.conf is over 64 KiB"}};
  for (const auto& [line, expected] : cases) {
    EXPECT_THAT(test::error_of<UsageError>([&] { configured_by("# title\r\n\r\n" + line); }), HasSubstr(expected));
  }
}

TEST(ServeConfig, RefusesUtf16WithoutAMark) {
  std::string wide(1, 0);
  for (const char c : std::string("# title\n--syscalls\n")) wide += {c, 0};
  for (const std::string& text : {wide.substr(1), wide.substr(0, wide.size() - 1)}) {
    EXPECT_THAT(test::error_of<UsageError>([&] { configured_by(text); }),
                HasSubstr("UTF-16 without a byte order mark | save the file as UTF-8"));
  }
}

TEST(ServeConfig, AMissingCgroupIsNoUsageError) {
  const auto configure = [] {
    try {
      configured_by("--cgroup /not-started-yet.service");
    } catch (const UsageError& error) {
      ADD_FAILURE() << error.what();
    }
  };
  EXPECT_THAT(test::error_of(configure), HasSubstr("my.conf:1: "));
}

TEST(ServeConfig, TheShippedFileStatesTheDefaults) {
  std::ifstream file(test::source_dir() / "packaging/waitscope.conf");
  std::string all_on;
  for (std::string line; std::getline(file, line);) all_on += line.substr(line.starts_with("#--") ? 1 : 0) + '\n';
  const ServeOptions options = configured_by(all_on, {"--cgroup=/"});
  EXPECT_EQ(options.listen.text(), default_listen_address);
  EXPECT_EQ(options.metrics.max_cgroups, MetricsOptions().max_cgroups);
  EXPECT_EQ(options.metrics.expiry_ns, MetricsOptions().expiry_ns);
  EXPECT_EQ(options.flight.value().window_ns, FlightOptions().window_ns);
  EXPECT_EQ(options.flight.value().max_bytes, FlightOptions().max_bytes);
}

}  // namespace
}  // namespace waitscope
