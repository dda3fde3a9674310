#include "host/file_locks.hpp"

#include <gmock/gmock.h>

#include "support/fixture_proc.hpp"

namespace waitscope {
namespace {

class FileLockHolders : public testing::Test, protected test::FixtureProc {
 protected:
  using Holders = std::map<FileLockWaiter, pid_t>;

  void add_holder(int pid, int start_ticks, const std::string& lock) const {
    add_process(pid, start_ticks);
    add_file("proc/" + std::to_string(pid) + "/fdinfo/9", "pos:\t0\nino:\t77\nlock:\t1: " + lock + "\n");
  }
  Holders holders(const std::string& listing) const {
    set_file("proc/locks", listing);
    return read_file_lock_holders(at("proc"));
  }
};

TEST_F(FileLockHolders, WaitersAtAnyDepthGetTheHolderOfTheirRange) {
  add_process(10, 1);
  add_process(11, 1);
  EXPECT_EQ(holders("1: POSIX  ADVISORY  WRITE 10 fe:00:77 0 9\n"
                    "1: -> POSIX  ADVISORY  WRITE 20 fe:00:77 0 9\n"
                    "1:  -> OFDLCK ADVISORY  WRITE -1 fe:00:77 0 9\n"
                    "2: FLOCK  ADVISORY  READ 10 fe:00:78 0 EOF\n"
                    "3: POSIX  ADVISORY  WRITE 11 fe:00:77 10 EOF\n"
                    "3: -> POSIX  ADVISORY  READ 21 fe:00:77 10 10\n"),
            (Holders{{{20, 77}, 10}, {{-1, 77}, 10}, {{21, 77}, 11}}));
}

TEST_F(FileLockHolders, TheOldestSharerStandsForALockerThatIsGoneOrHasLetGo) {
  const std::string lock = "FLOCK  ADVISORY  WRITE 10 fe:00:77 0 EOF";
  const std::string listing = "4: " + lock + "\n4: -> FLOCK  ADVISORY  WRITE 20 fe:00:77 0 EOF\n";
  EXPECT_EQ(holders(listing), Holders{});
  add_holder(5, 300, lock);
  add_holder(900, 200, lock);
  add_holder(2, 100, "FLOCK  ADVISORY  WRITE 10 fe:01:77 0 EOF");
  EXPECT_EQ(holders(listing), (Holders{{{20, 77}, 900}}));

  add_process(10, 400, /*is_exiting=*/true);
  EXPECT_EQ(holders(listing), (Holders{{{20, 77}, 900}}));
  add_process(10, 400);
  add_file("proc/10/fdinfo/0", "pos:\t0\n");
  EXPECT_EQ(holders(listing), (Holders{{{20, 77}, 900}}));
  add_holder(10, 400, lock);
  EXPECT_EQ(holders(listing), (Holders{{{20, 77}, 10}}));
}

TEST_F(FileLockHolders, AnOfdLockIsFoundByItsRange) {
  add_holder(5, 1, "OFDLCK ADVISORY  WRITE -1 fe:00:77 0 9");
  add_holder(6, 2, "OFDLCK ADVISORY  WRITE -1 fe:00:77 10 19");
  EXPECT_EQ(holders("1: OFDLCK ADVISORY  WRITE -1 fe:00:77 10 19\n1: -> OFDLCK ADVISORY  WRITE -1 fe:00:77 12 12\n"),
            (Holders{{{-1, 77}, 6}}));
}

TEST_F(FileLockHolders, LeasesAndBrokenLinesGiveNothing) {
  add_process(10, 1);
  EXPECT_EQ(read_file_lock_holders(at("proc")), Holders{});
  EXPECT_EQ(holders("0: -> FLOCK  ADVISORY  WRITE 20 fe:00:77 0 EOF\n"
                    "1: FLOCK  ADVISORY  WRITE 10 fe:00:77 0 EOF\n"
                    "2: LEASE  BREAKING  READ 10 fe:00:77 0 EOF\n"
                    "2: -> LEASE  BREAKER   WRITE 20 <none>:0 0 EOF\n"
                    "3: -> FLOCK\n:\n"),
            Holders{});
}

}  // namespace
}  // namespace waitscope
