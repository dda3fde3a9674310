#include "host/child.hpp"

#include <gmock/gmock.h>

#include <csignal>
#include <cstdlib>

#include "base/file_io.hpp"
#include "support/error_of.hpp"
#include "support/fixture_tree.hpp"

namespace waitscope {
namespace {

int status_of(const std::vector<std::string>& argv) {
  try {
    Child child(argv);
    child.release();
    return child.wait();
  } catch (const ExecError& error) {
    return error.status();
  }
}

TEST(Child, ReportsStatusesAsAShellDoes) {
  const test::FixtureTree tree;
  tree.add_file("plain", "exit 0\n");
  tree.add_file("script", "exit 4\n");
  tree.add_file("orphan", "#!/no/such/interpreter\n");
  for (const char* name : {"script", "orphan"}) {
    std::filesystem::permissions(tree.at(name), std::filesystem::perms::owner_all);
  }
  EXPECT_EQ(status_of({"sh", "-c", "exit 3"}), 3);
  EXPECT_EQ(status_of({tree.at("script")}), 4);
  EXPECT_EQ(status_of({"sh", "-c", "kill -KILL $$"}), 137);
  EXPECT_EQ(status_of({tree.at("plain")}), 126);
  EXPECT_EQ(status_of({tree.at("")}), 126);
  EXPECT_EQ(status_of({tree.at("orphan")}), 127);
  EXPECT_EQ(status_of({""}), 127);
}

TEST(Child, AMistypedCommandIsRefusedBeforeRelease) {
  EXPECT_THAT(test::error_of<ExecError>([] { const Child child({"no-such-program"}); }),
              testing::HasSubstr("cannot run 'no-such-program': command not found"));
}

TEST(Child, RunsNothingUnlessReleased) {
  const test::FixtureTree tree;
  Child child({"touch", tree.at("ran")});
  EXPECT_FALSE(child.is_running());
  EXPECT_EQ(child.wait(), status_own_failure);
  EXPECT_FALSE(std::filesystem::exists(tree.at("ran")));
}

TEST(Child, InheritsWhatAPlainChildWould) {
  const test::FixtureTree tree;
  const std::string probe = "exec >\"$0\"; ls /proc/self/fd";
  ASSERT_EQ(std::system(("sh -c '" + probe + "' " + tree.at("plain")).c_str()), 0);
  ASSERT_EQ(status_of({"sh", "-c", probe, tree.at("ours")}), 0);
  EXPECT_EQ(read_small_file(tree.at("ours")), read_small_file(tree.at("plain")));
}

TEST(Child, KeepsItsStatusThoughSigchldWasIgnored) {
  signal(SIGCHLD, SIG_IGN);
  // Bit 16 of the mask is SIGCHLD, which the command must still find ignored.
  EXPECT_EQ(status_of({"grep", "-qE", "^SigIgn:.*[13579bdf]....$", "/proc/self/status"}), 0);
}

TEST(User, IsFoundByNameOrUid) {
  EXPECT_EQ(find_user("root").uid, 0U);
  EXPECT_EQ(find_user("0").name, "root");
  EXPECT_EQ(find_user("1234567").gid, 1234567U);
  EXPECT_THROW(find_user("no such user"), Error);
  EXPECT_THROW(find_user("4294967295"), Error);
}

}  // namespace
}  // namespace waitscope
