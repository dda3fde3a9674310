#include "host/debug_packages.hpp"

#include <fcntl.h>
#include <gmock/gmock.h>

#include "support/fixture_tree.hpp"

namespace waitscope::test {
namespace {

class DebugPackages : public testing::Test {
 protected:
  void list(const std::string& package, const std::string& path) const {
    tree_.add_file("var/lib/dpkg/info/" + package + ".list", path + "\n/usr/share/doc\n");
  }
  std::string hint(const std::string& path) const {
    return debug_package_hint(path,
                              {.held = std::make_shared<const Fd>(open(tree_.at("").c_str(), O_PATH | O_CLOEXEC))});
  }

  FixtureTree tree_;
};

TEST_F(DebugPackages, AreNamedAfterTheOwnerInDpkgsLists) {
  list("postgresql-15", "/usr/lib/postgresql/15/bin/postgres");
  list("libc6:amd64", "/lib/x86_64-linux-gnu/libc.so.6");
  list("python3.11-minimal", "/usr/bin/python3.11");
  list("openjdk-17-jre-headless:amd64", "/usr/lib/jvm/libjvm.so");
  list("no name", "/usr/bin/odd");
  EXPECT_THAT(hint("/usr/lib/postgresql/15/bin/postgres"), testing::StartsWith("install postgresql-15-dbgsym,"));
  EXPECT_EQ(hint("/usr/lib/x86_64-linux-gnu/libc.so.6"), "install libc6-dbg");
  EXPECT_EQ(hint("/usr/bin/python3.11"), "install python3.11-dbg");
  EXPECT_EQ(hint("/usr/lib/jvm/libjvm.so"), "install openjdk-17-dbg");
  EXPECT_EQ(hint("/usr/bin/python3"), "");
  EXPECT_EQ(hint("/usr/bin/odd"), "");
}

TEST_F(DebugPackages, AreLeftToDnfForTheFilesOfAnRpmSystem) {
  EXPECT_EQ(hint("/usr/bin/postgres"), "");
  tree_.add_folder("var/lib/rpm");
  EXPECT_EQ(hint("/usr/bin/postgres"), "run dnf debuginfo-install /usr/bin/postgres");
  EXPECT_EQ(hint("/usr/local/bin/shop"), "");
  EXPECT_EQ(hint("/usr/bin/two words"), "");
}

}  // namespace
}  // namespace waitscope::test
