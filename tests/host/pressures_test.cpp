#include "host/pressures.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <sys/sysmacros.h>

#include "support/fixture_proc.hpp"

namespace waitscope {
namespace {

/// Process 7 is in /shop/db, and its parent in /shop.
class CgroupPressures : public testing::Test, protected test::FixtureProc {
 protected:
  void start(bool is_v1) {
    const auto memberships = [&](const std::string& path) {
      return (is_v1 ? "3:blkio,freezer,memory:" + path + "\n" : "") + "0::" + path + "\n";
    };
    add_folder("cg/shop/db");
    add_folder("unified");
    add_file("proc/self/cgroup", memberships("/"));
    if (is_v1)
      add_file("proc/self/mountinfo", "1 1 0:1 / " + at("cg") + " rw - cgroup cgroup rw,blkio,freezer,memory\n");
    add_file("proc/self/mountinfo", "2 1 0:2 / " + at(is_v1 ? "unified" : "cg") + " rw - cgroup2 cgroup2 rw\n");
    add_process(6, 1);
    add_file("proc/6/cgroup", memberships("/shop"));
    add_process(7, 2);
    add_file("proc/7/cgroup", memberships("/shop/db"));
    pressures_ = std::make_unique<Pressures>(at("proc"));
  }

  std::string text_of(const std::optional<BindingLimit>& limit) const {
    return limit ? fmt::format("{}: {} in {}", limit->cgroup, limit->value, limit->file.substr(at("").size())) : "none";
  }
  std::string memory_at(std::uint64_t ms) {
    const MemoryPressure pressure = pressures_->memory_of({7, 6}, ms * 1'000'000);
    return text_of(pressure.limit) + (pressure.refaults ? ", refaults" : "");
  }
  std::string io_at(std::uint64_t ms) {
    return text_of(pressures_->io_limit_of({7, 6}, makedev(8, 16), ms * 1'000'000));
  }
  std::string freezer_at(std::uint64_t ms) { return text_of(pressures_->freezer_of({7, 6}, ms * 1'000'000)); }

  void set_memory(const std::string& cgroup, const std::string& file, int limit_mb, int usage_mb) const {
    set_file("cg" + cgroup + "/" + file, fmt::format("{}000000\n", limit_mb));
    set_file("cg" + cgroup + "/memory.current", fmt::format("{}000000\n", usage_mb));
  }
  void set_pages(int refaulted, int reclaimed) const {
    set_file("cg/shop/db/memory.stat",
             fmt::format("workingset_refault_anon 0\nworkingset_refault_file {}\npgsteal {}\n", refaulted, reclaimed));
  }
  void set_writes(int bytes, int requests) const {
    set_file("cg/shop/io.stat", fmt::format("8:1 rbytes=1 wbytes=999999999 rios=1 wios=1\n"
                                            "8:16 rbytes=0 wbytes={} rios=0 wios={} dbytes=0 dios=0\n",
                                            bytes, requests));
  }
  void set_disk(int in_flight, int busy_ms) const {
    set_file("proc/diskstats", fmt::format("   8      16 sdb 1 0 8 1 1 0 8 1 {} {} 2\n", in_flight, busy_ms));
  }

 private:
  std::unique_ptr<Pressures> pressures_;
};

TEST_F(CgroupPressures, WithoutFilesThereIsNoLimit) {
  Pressures pressures(at("nowhere"));
  EXPECT_FALSE(pressures.memory_of({7, 6}, 0).limit);
  EXPECT_FALSE(pressures.memory_of({7, 6}, 0).refaults);
  EXPECT_FALSE(pressures.io_limit_of({7, 6}, makedev(8, 0), 0));
  EXPECT_FALSE(pressures.freezer_of({7, 6}, 0));
}

TEST_F(CgroupPressures, ThrashingRefaultsAndStreamingDoesNot) {
  start(false);
  set_memory("/shop/db", "memory.max", 500, 60);
  set_memory("/shop", "memory.max", 64, 63);
  const std::string limit = "/shop: 64 MB in cg/shop/memory.max";
  set_pages(9000, 10'000);
  EXPECT_EQ(memory_at(0), limit + ", refaults");
  set_pages(9020, 12'000);
  EXPECT_EQ(memory_at(99), limit + ", refaults") << "it is not read again so soon";
  EXPECT_EQ(memory_at(100), limit);
  set_pages(10'000, 13'000);
  EXPECT_EQ(memory_at(200), limit + ", refaults");
  EXPECT_EQ(memory_at(300), limit + ", refaults") << "the counters may lag";
  EXPECT_EQ(memory_at(2300), limit);
}

TEST_F(CgroupPressures, ALimitThatIsBeingHitGoesBeforeOneThatIsNear) {
  start(false);
  set_memory("/shop/db", "memory.max", 64, 63);
  set_memory("/shop", "memory.high", 100, 80);
  set_file("cg/shop/memory.max", "max\n");
  set_file("cg/shop/memory.events.local", "low 0\nhigh 5\nmax 0\n");
  EXPECT_EQ(memory_at(0), "/shop/db: 64 MB in cg/shop/db/memory.max");
  set_file("cg/shop/memory.events.local", "low 0\nhigh 6\nmax 0\n");
  EXPECT_EQ(memory_at(100), "/shop: 100 MB in cg/shop/memory.high");
  EXPECT_EQ(memory_at(2100), "/shop/db: 64 MB in cg/shop/db/memory.max");
}

TEST_F(CgroupPressures, WithoutALimitOnlyAMachineThatIsShortRefaults) {
  start(false);
  set_file("proc/meminfo", "MemTotal:  1000 kB\nMemAvailable:  500 kB\n");
  set_file("proc/vmstat", "workingset_refault_file 900\npgsteal_kswapd 1000\npgsteal_file 1000\n");
  EXPECT_EQ(memory_at(0), "none");
  set_file("proc/vmstat", "workingset_refault_file 1900\npgsteal_kswapd 2000\npgsteal_file 2000\n");
  set_memory("/shop", "memory.max", 64, 63);
  EXPECT_EQ(memory_at(100), "none, refaults");
  set_pages(0, 1000);
  EXPECT_EQ(memory_at(200), "none") << "the refaults are another cgroup's";
}

TEST_F(CgroupPressures, V1HasItsOwnMemoryFiles) {
  start(true);
  set_file("cg/shop/db/memory.limit_in_bytes", "9223372036854771712\n");
  set_file("cg/shop/db/memory.stat", "workingset_refault_file 900\npgpgout 1000\ntotal_pgpgout 99999\n");
  set_file("cg/shop/memory.limit_in_bytes", "64000000\n");
  set_file("cg/shop/memory.usage_in_bytes", "50000000\n");
  set_file("cg/shop/memory.failcnt", "3\n");
  EXPECT_EQ(memory_at(0), "none");
  set_file("cg/shop/memory.failcnt", "4\n");
  EXPECT_EQ(memory_at(100), "/shop: 64 MB in cg/shop/memory.limit_in_bytes, refaults");
}

TEST_F(CgroupPressures, AnIoLimitBindsOnlyAroundTheBurstsThatReachIt) {
  start(false);
  set_file("cg/shop/io.max", "8:16 rbps=max wbps=1000000 riops=max wiops=500\n");
  set_writes(50'000'000, 10'000);
  EXPECT_EQ(io_at(0), "none");
  set_writes(50'020'000, 10'005);
  EXPECT_EQ(io_at(100), "none");
  set_writes(50'120'000, 10'030);
  EXPECT_EQ(io_at(200), "/shop: 1 MB/s of writes in cg/shop/io.max");
  set_writes(50'121'000, 10'031);
  EXPECT_EQ(io_at(300), "/shop: 1 MB/s of writes in cg/shop/io.max");
  set_writes(50'150'000, 10'081);
  EXPECT_EQ(io_at(400), "/shop: 500 writes/s in cg/shop/io.max");
  set_writes(50'160'000, 10'091);
  EXPECT_EQ(io_at(2400), "none");
}

TEST_F(CgroupPressures, ALargeRequestIsHeldForAsLongAsTheCountersStandStill) {
  start(true);
  set_file("cg/shop/db/blkio.throttle.read_bps_device", "8:0 1\n8:16 100000\n");
  set_file("cg/shop/db/blkio.throttle.io_service_bytes", "8:16 Read 1000000\n8:16 Write 0\nTotal 1000000\n");
  set_file("cg/shop/db/blkio.throttle.io_serviced", "8:16 Read 1\n8:16 Write 0\nTotal 1\n");
  for (std::uint64_t ms = 0; ms < 10'000; ms += 250) {
    ASSERT_EQ(io_at(ms), "/shop/db: 100 kB/s of reads in cg/shop/db/blkio.throttle.read_bps_device") << ms;
  }
  EXPECT_EQ(io_at(20'000), "none");
}

TEST_F(CgroupPressures, ARequestThatIsNotCountedYetIsHeldOnlyIfTheDiskIsIdle) {
  start(false);
  set_file("cg/shop/io.max", "8:16 rbps=max wbps=100000 riops=max wiops=max\n");
  set_disk(1, 10);
  for (std::uint64_t ms = 0; ms <= 500; ms += 250) EXPECT_EQ(io_at(ms), "none");
  set_disk(0, 510);
  EXPECT_EQ(io_at(750), "none");
  EXPECT_EQ(io_at(1000), "/shop: 100 kB/s of writes in cg/shop/io.max");
}

TEST_F(CgroupPressures, V1IoLimitsAreNotInherited) {
  start(true);
  set_file("cg/shop/blkio.throttle.read_iops_device", "8:16 1\n");
  set_file("cg/shop/blkio.throttle.io_serviced", "8:16 Read 100\n");
  EXPECT_EQ(io_at(0), "none");
}

TEST_F(CgroupPressures, EitherHierarchyFreezesAndAThawIsRememberedBriefly) {
  start(true);
  set_file("cg/shop/db/freezer.self_freezing", "0\n");
  set_file("cg/shop/freezer.self_freezing", "1\n");
  EXPECT_EQ(freezer_at(0), "/shop: frozen in cg/shop/freezer.state");
  set_file("cg/shop/freezer.self_freezing", "0\n");
  EXPECT_EQ(freezer_at(250), "/shop: frozen in cg/shop/freezer.state");
  set_file("unified/shop/db/cgroup.freeze", "1\n");
  EXPECT_EQ(freezer_at(500), "/shop/db: frozen in unified/shop/db/cgroup.freeze");
  set_file("unified/shop/db/cgroup.freeze", "0\n");
  EXPECT_EQ(freezer_at(2500), "none");
}

TEST_F(CgroupPressures, AProcessThatExitsKeepsItsCgroupOrElseGetsItsParents) {
  start(false);
  set_memory("/shop/db", "memory.max", 10, 10);
  set_memory("/shop", "memory.max", 64, 64);
  EXPECT_EQ(memory_at(0), "/shop/db: 10 MB in cg/shop/db/memory.max");
  add_process(7, 2, /*is_exiting=*/true);
  set_file("proc/7/cgroup", "0::/\n");
  EXPECT_EQ(memory_at(100), "/shop/db: 10 MB in cg/shop/db/memory.max");
  EXPECT_EQ(text_of(Pressures(at("proc")).memory_of({7, 6}, 0).limit), "/shop: 64 MB in cg/shop/memory.max");
}

}  // namespace
}  // namespace waitscope
