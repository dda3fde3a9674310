#include "formats/input.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <sys/stat.h>

#include <fstream>

#include "support/child.hpp"
#include "support/error_of.hpp"
#include "support/paths.hpp"

namespace waitscope::test {
namespace {

/// The parameter is the program that compresses, and the name of its format.
class CompressedInput : public testing::TestWithParam<std::string> {
 protected:
  struct Unpacked {
    std::string bytes;
    std::string fault;
  };

  static std::string rows(std::size_t count) {
    std::string text;
    for (std::size_t row = 0; row < count; ++row) text += fmt::format("row {} holds {}\n", row, row * row);
    return text;
  }

  static Unpacked drained(Input& input) {
    std::string bytes;
    for (auto ahead = input.peek(1); !ahead.empty(); ahead = input.peek(1)) {
      bytes += ahead;
      input.consume(ahead.size());
    }
    return {bytes, input.fault()};
  }

  std::string saved(std::string_view bytes) const {
    std::filesystem::remove(folder_ / "file");
    std::ofstream(folder_ / "file") << bytes;
    return folder_ / "file";
  }

  /// bzip2 and lz4 have blocks of 900 kB and 4 MB unless told, and give nothing of one that is not whole.
  std::string packed(std::string_view bytes) const {
    const char* flags = GetParam() == "bzip2" ? "-1c" : GetParam() == "lz4" ? "-cB4" : "-c";
    return run_program({GetParam(), flags, saved(bytes)}).out;
  }

  Unpacked unpacked(std::string_view bytes, const InputOptions& options = {}) const {
    Input input(saved(bytes), options);
    return drained(input);
  }

  ScratchDir folder_;
};

TEST_P(CompressedInput, IsReadWholeWhenJoinedOrLayered) {
  const std::string text = rows(20'000);
  const std::string once = packed(text);
  EXPECT_THAT(unpacked(once), testing::FieldsAre(text, ""));
  EXPECT_THAT(unpacked(once + once), testing::FieldsAre(text + text, ""));
  EXPECT_THAT(unpacked(packed(run_program({"gzip", "-c", saved(once)}).out)), testing::FieldsAre(text, ""));
  EXPECT_THAT(unpacked(packed("")), testing::FieldsAre("", ""));
}

TEST_P(CompressedInput, LosesAtMostThreeLayers) {
  const std::string once = packed(rows(20));
  EXPECT_THAT(unpacked(packed(packed(once))), testing::FieldsAre(rows(20), ""));
  EXPECT_THAT(unpacked(packed(packed(packed(once)))), testing::FieldsAre(once, ""));
}

TEST_P(CompressedInput, IsReadTwiceFromAFileOrAPipe) {
  const std::string text = rows(20'000);
  const std::string file = saved(packed(text));
  const std::string pipe = folder_ / "pipe";
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  const Child writer({"sh", "-c", R"(cat "$0" > "$1")", file, pipe});
  for (const std::string& path : {file, pipe}) {
    Input input(path);
    input.keep();
    EXPECT_TRUE(drained(input).bytes == text) << path;
    input.rewind();
    EXPECT_TRUE(drained(input).bytes == text) << path;
  }
}

TEST_P(CompressedInput, GivesItsStartIfCutShort) {
  const std::string text = rows(50'000);
  const std::string whole = packed(text);
  const Unpacked read = unpacked(whole.substr(0, whole.size() * 3 / 4));
  EXPECT_EQ(read.fault, "its " + GetParam() + " compression is cut short");
  EXPECT_TRUE(text.starts_with(read.bytes));
  EXPECT_GT(read.bytes.size(), text.size() / 2);
}

TEST_P(CompressedInput, TellsOfACutAnywhere) {
  const std::string one = packed(rows(20));
  for (std::size_t size = 8; size < 2 * one.size(); ++size) {
    EXPECT_EQ(unpacked((one + one).substr(0, size)).fault.empty(), size == one.size()) << size;
  }
}

TEST_P(CompressedInput, TellsOfAnyDamageThatChangesItsBytes) {
  const std::string text = rows(20);
  const std::string whole = packed(text) + packed(text);
  for (std::size_t at = 8; at < whole.size(); ++at) {
    std::string damaged = whole;
    damaged[at] ^= 0x10;
    const Unpacked read = unpacked(damaged);
    EXPECT_TRUE(read.bytes == text + text || !read.fault.empty()) << at;
  }
}

TEST_P(CompressedInput, IsRefusedIfItGrowsTooMuch) {
  const std::string zeros = packed(std::string(4 << 20, '\0'));
  EXPECT_THAT(error_of([&] { unpacked(zeros, {.free_bytes = 1 << 20, .max_expansion = 50}); }),
              testing::HasSubstr("decompresses to over"));
}

TEST_P(CompressedInput, PassesOnAnErrorFromBelow) {
  const auto give_up = [reads = 0](auto... /*progress*/) mutable {
    if (++reads > 1) throw Error("stopped", "");
  };
  EXPECT_EQ(error_of([&] { unpacked(packed(rows(20)), {.on_progress = give_up}); }), "stopped | ");
}

INSTANTIATE_TEST_SUITE_P(Formats, CompressedInput, testing::Values("gzip", "zstd", "xz", "bzip2", "lz4"));

}  // namespace
}  // namespace waitscope::test
