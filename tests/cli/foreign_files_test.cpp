// Other tools' files, read as a user reads them.
#include <gmock/gmock.h>

#include <csignal>
#include <fstream>
#include <string>

#include "support/child.hpp"
#include "support/paths.hpp"
#include "support/tracer.hpp"

namespace waitscope::test {
namespace {

class ForeignFiles : public testing::Test {
 protected:
  std::string saved(const std::string& text) const {
    std::ofstream(folder / "trace") << text;
    return folder / "trace";
  }

  ScratchDir folder;
};

TEST_F(ForeignFiles, IntervalsOverALongGapStopAtASignal) {
  const std::string path = saved(
      "a-7 [000] 1.000000: sched_switch: a:7 [120] R ==> b:8 [120]\n"
      "b-8 [000] 2000000.000000: sched_switch: b:8 [120] R ==> a:7 [120]\n");
  for (const int number : {SIGTERM, SIGINT}) {
    Child reader(waitscope_command({"sched", "-r", path, "-i", "1s", "-f", "json"}));
    reader.read_line();
    reader.signal(number);
    // The pipe and the reader's own buffer hold far fewer.
    EXPECT_ANY_THROW(for (int line = 0; line < 10'000; ++line) reader.read_line());
    reader.close_output();
    EXPECT_EQ(reader.wait().status, -number);
  }
}

}  // namespace
}  // namespace waitscope::test
