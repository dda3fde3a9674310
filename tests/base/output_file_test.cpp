#include "base/output_file.hpp"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <functional>
#include <optional>

#include "base/file_io.hpp"
#include "base/spool_file.hpp"
#include "support/error_of.hpp"
#include "support/paths.hpp"

namespace waitscope {
namespace {

namespace fs = std::filesystem;
using test::error_of;
using testing::HasSubstr;

class OutputFileTest : public testing::Test {
 protected:
  std::ptrdiff_t file_count() const { return std::distance(fs::directory_iterator(folder.path()), {}); }

  static void write_whole(const std::string& to, std::string_view bytes) {
    OutputFile file(to);
    file.write(bytes);
    file.commit();
  }

  test::ScratchDir folder;
  std::string path = folder / "out";
};

TEST_F(OutputFileTest, AppearsWholeAndPrivateAtCommit) {
  const std::string large(200'000, 'x');
  OutputFile file(path);
  for (const std::string& piece : {std::string("head"), large, std::string("tail")}) file.write(piece);
  EXPECT_FALSE(fs::exists(path));
  file.commit();
  EXPECT_EQ(read_small_file(path), "head" + large + "tail");
  EXPECT_EQ(file.size(), fs::file_size(path));
  EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_EQ(file_count(), 1);
}

TEST_F(OutputFileTest, IsSharedOnlyInAFolderThatIsTheGroups) {
  const std::array<std::pair<mode_t, mode_t>, 5> modes{
      {{02755, 0640}, {0770, 0640}, {0755, 0600}, {01777, 0600}, {02777, 0600}}};
  for (const auto& [of_folder, of_file] : modes) {
    fs::permissions(folder.path(), fs::perms(of_folder));
    OutputFile file(path);
    file.share_as_folder();
    file.commit();
    EXPECT_EQ(fs::status(path).permissions(), fs::perms(of_file)) << std::oct << of_folder;
  }
}

TEST_F(OutputFileTest, ReplacesAFileOnlyAtCommit) {
  std::ofstream(path) << "old";
  OutputFile(path).write(std::string(200'000, 'x'));
  EXPECT_EQ(read_small_file(path), "old");
  EXPECT_EQ(file_count(), 1);
  write_whole(path, "new");
  EXPECT_EQ(read_small_file(path), "new");
}

TEST_F(OutputFileTest, AFailedWriteKeepsTheOldFile) {
  std::ofstream(path) << "old";
  const auto write_past_limit = [&] {
    signal(SIGXFSZ, SIG_IGN);
    const rlimit limit{4096, 4096};
    setrlimit(RLIMIT_FSIZE, &limit);
    write_all(STDERR_FILENO, error_of([&] { write_whole(path, std::string(5000, 'x')); }));
    _exit(0);
  };
  EXPECT_EXIT(write_past_limit(), testing::ExitedWithCode(0), "file too large . raise");
  EXPECT_EQ(read_small_file(path), "old");
  EXPECT_EQ(file_count(), 1);
}

/// Someone tidies up while the output is being written.
class DisturbedOutput : public OutputFileTest {
 protected:
  DisturbedOutput() {
    fs::create_directory(folder / "run");
    fs::create_directory(folder / "scratch");
    setenv("TMPDIR", (folder / "scratch").c_str(), 1);
    path = folder / "run/out.txt";
  }
  ~DisturbedOutput() override { earlier_ ? setenv("TMPDIR", earlier_->c_str(), 1) : unsetenv("TMPDIR"); }

  /// Returns where the whole output is said to be, having checked that it is.
  fs::path survives(bool is_published, const std::function<void()>& disturb) {
    OutputFile file(path);
    file.write("head");
    if (is_published) file.publish();
    disturb();
    SpoolFile(file).append("x");
    file.write(std::string(100'000, 'x'));
    std::string place = path;
    try {
      file.commit();
    } catch (const Displaced& displaced) {
      place = displaced.hint().substr(displaced.hint().find('/'));
    }
    EXPECT_EQ(read_small_file(place), "head" + std::string(100'000, 'x'));
    return place;
  }

 private:
  std::optional<std::string> earlier_ =
      std::getenv("TMPDIR") != nullptr ? std::optional<std::string>(std::getenv("TMPDIR")) : std::nullopt;
};

TEST_F(DisturbedOutput, ReturnsToItsPathIfItCan) {
  EXPECT_EQ(survives(true, [&] { fs::remove(path); }), path);
  for (const bool is_published : {true, false}) {
    EXPECT_EQ(survives(is_published,
                       [&] {
                         fs::remove_all(folder / "run");
                         fs::create_directory(folder / "run");
                       }),
              path);
  }
}

TEST_F(DisturbedOutput, OutlivesItsFolder) {
  for (const bool is_published : {true, false}) {
    fs::create_directory(folder / "run");
    const fs::path place = survives(is_published, [&] { fs::remove_all(folder / "run"); });
    EXPECT_EQ(place.parent_path(), folder / "scratch");
    EXPECT_THAT(place.string(), testing::EndsWith("-out.txt"));
  }
}

TEST_F(DisturbedOutput, LeavesTheFileThatReplacedIt) {
  EXPECT_EQ(survives(true, [&] { write_whole(path, "newer"); }).parent_path(), folder / "run");
  EXPECT_EQ(read_small_file(path), "newer");
}

TEST_F(DisturbedOutput, TellsWhereItWasMoved) {
  EXPECT_EQ(survives(true, [&] { fs::rename(path, folder / "kept"); }), fs::canonical(folder.path()) / "kept");
}

TEST_F(OutputFileTest, ANameIsReservedForOneRunAndLeavesNoTrace) {
  std::optional<ReservedName> first = reserve_name(path);
  EXPECT_TRUE(first);
  EXPECT_FALSE(reserve_name(path));
  EXPECT_TRUE(reserve_name(path + "2"));
  EXPECT_EQ(file_count(), 0);
  first.reset();
  EXPECT_TRUE(reserve_name(path));
  write_whole(path, "");
  EXPECT_FALSE(reserve_name(path));
}

TEST_F(OutputFileTest, RefusesABadPathAtOnce) {
  const auto refusal = [](const std::string& bad) { return error_of([&] { const OutputFile file(bad); }); };
  std::ofstream(path) << "a file";
  fs::create_symlink("loop", folder / "loop");
  EXPECT_THAT(refusal(folder / "missing/out"), HasSubstr("no such file or directory | create the folder"));
  EXPECT_THAT(refusal(path + "/out"), HasSubstr("not a directory"));
  EXPECT_THAT(refusal(folder.path()), HasSubstr("is a directory"));
  EXPECT_THAT(refusal(folder / ""), HasSubstr("is a directory"));
  EXPECT_THAT(refusal(folder / std::string(300, 'n')), HasSubstr("too long"));
  EXPECT_THAT(refusal(folder / "loop"), HasSubstr("too many levels"));
  EXPECT_THAT(refusal(""), HasSubstr("empty"));
}

TEST_F(OutputFileTest, WritesWhereOurOwnLinksLead) {
  fs::create_directory(folder / "real");
  fs::create_symlink(folder / "real", folder / "via");
  fs::create_symlink("via/file", path);
  write_whole(path, "data");
  EXPECT_TRUE(fs::is_symlink(path));
  EXPECT_EQ(read_small_file(folder / "real/file"), "data");
}

TEST_F(OutputFileTest, WritesThroughToAPipeUntilItCloses) {
  ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
  Fd reader(open(path.c_str(), O_RDONLY | O_NONBLOCK));
  OutputFile file(path);
  file.write("live");
  file.flush();
  std::array<char, 8> got{};
  EXPECT_EQ(read(reader.get(), got.data(), got.size()), 4);

  reader = Fd();
  const auto before = signal(SIGPIPE, SIG_IGN);
  file.write("more");
  EXPECT_THROW(file.flush(), ClosedPipe);
  signal(SIGPIPE, before);
  EXPECT_TRUE(fs::is_fifo(path));
}

TEST_F(OutputFileTest, AReaderThatHangsDoesNotOutlastSigterm) {
  ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
  const Fd reader(open(path.c_str(), O_RDONLY | O_NONBLOCK));
  const auto overfill = [&] {
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGTERM);
    sigprocmask(SIG_BLOCK, &blocked, nullptr);
    raise(SIGTERM);
    write_all(STDERR_FILENO, error_of([&] { write_whole(path, std::string(2'000'000, 'x')); }));
    _exit(0);
  };
  EXPECT_EXIT(overfill(), testing::ExitedWithCode(0), "has stopped reading");
}

TEST_F(OutputFileTest, NamesTheRemedyForAFullDevice) {
  OutputFile file("/dev/full");
  ASSERT_TRUE(file.is_stream());
  file.write("x");
  EXPECT_THAT(error_of([&] { file.commit(); }), HasSubstr("no space left on device | free some space"));
}

TEST_F(OutputFileTest, ContinuesADescriptorThatTheShellRedirected) {
  const Fd redirected(open(path.c_str(), O_WRONLY | O_CREAT, 0600));
  write_all(redirected.get(), "before ");
  write_whole("/proc/self/fd/" + std::to_string(redirected.get()), "ours");
  write_all(redirected.get(), " after");
  EXPECT_EQ(read_small_file(path), "before ours after");
}

TEST_F(OutputFileTest, ASpoolReadsBackAndHasNoName) {
  const OutputFile file(path);
  SpoolFile spool(file);
  EXPECT_EQ(spool.append("abc"), 0U);
  EXPECT_EQ(spool.append("def"), 3U);
  std::string middle(2, ' ');
  spool.pread(2, middle);
  EXPECT_EQ(middle, "cd");
  EXPECT_THROW(spool.pread(5, middle), Error);
  EXPECT_EQ(file_count(), 0);
}

}  // namespace
}  // namespace waitscope
