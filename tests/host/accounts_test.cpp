#include <gmock/gmock.h>
#include <sys/stat.h>

#include "base/error.hpp"
#include "host/user.hpp"
#include "support/fixture_tree.hpp"

namespace waitscope {
namespace {

class Accounts : public testing::Test {
 protected:
  Accounts() {
    tree_.add_file("passwd",
                   "broken\n+::::::\n#old:x:7:7::/:\nann:x:1000:100::/home/ann:/bin/sh\n"
                   "all:x:4294967295:1::/:\nnone:x:::::\n");
    tree_.add_file("group", "users:x:100:ann\nadm::4:bob,ann\nother:x:5:anna\nempty:x:6:\n+:::ann\n");
  }

  User find(const std::string& typed) const {
    return find_user(typed, {tree_.at("passwd"), tree_.at("group"), tree_.at("getent")});
  }

  void add_directory() const {
    tree_.add_file("getent", R"(#!/bin/sh
case "$1 $2" in
  "passwd Remote" | "passwd 5000") echo 'remote:*:5000:500:Far Away:/net/remote:/bin/sh' ;;
  "initgroups remote") echo 'remote                500 600 601' ;;
  "initgroups ann") echo 'ann                   4 600' ;;
  *) exit 2 ;;
esac
)");
    chmod(tree_.at("getent").c_str(), S_IRWXU);
  }

 private:
  test::FixtureTree tree_;
};

TEST_F(Accounts, ComeFromTheFilesWithoutGetent) {
  using testing::ElementsAre;
  for (const char* typed : {"ann", "1000"}) {
    EXPECT_THAT(find(typed), testing::FieldsAre("ann", "/home/ann", 1000U, 100U, ElementsAre(100U, 4U)));
  }
  EXPECT_THAT(find("7"), testing::FieldsAre("", "", 7U, 7U, ElementsAre()));
  for (const char* typed : {"an", "broken", "+", "", "-s", "all", "none"}) EXPECT_THROW(find(typed), Error) << typed;
}

TEST_F(Accounts, ComeFromADirectoryThroughGetent) {
  using testing::ElementsAre;
  add_directory();
  for (const char* typed : {"Remote", "5000"}) {
    EXPECT_THAT(find(typed), testing::FieldsAre("remote", "/net/remote", 5000U, 500U, ElementsAre(500U, 600U, 601U)));
  }
  EXPECT_THAT(find("ann").groups, ElementsAre(100U, 4U, 600U));
  EXPECT_THROW(find("nobody"), Error);
}

}  // namespace
}  // namespace waitscope
