// Which remedy is chosen. tests/live/remedies_test.cpp carries them out.
#include <gmock/gmock.h>

#include <array>
#include <utility>

#include "analysis/findings.hpp"
#include "support/snapshot_builder.hpp"

namespace waitscope::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::StartsWith;

standing placed(std::uint16_t autogroup = 0, std::uint8_t unweighted_levels = 0, std::int16_t prio = 120) {
  return {autogroup, prio, unweighted_levels, STANDING_HAS_PRIO | STANDING_HAS_GROUPS};
}

Culprit gzip_in(const std::string& cgroup, standing place = placed()) {
  return {.comm = "gzip", .cgroup = cgroup, .pid = 977, .cpu = 1, .standing = place};
}

Finding finding_on(const Waiter& victim, const Culprit& culprit, const Scope& scope = {}) {
  Snapshot run = ten_seconds();
  run.scope = scope;
  const wait_cause cause = culprit.cgroup == victim.cgroup ? CAUSE_SIBLING : CAUSE_OTHER;
  threads_named(run, victim.program).is(victim).spends(STATE_RUNNING, 4s).waits_for(1000, 4ms, culprit, cause);
  return diagnose(run).list.at(0);
}

std::string remedy_of_api_in(const std::string& cgroup, const Culprit& culprit, standing place = placed()) {
  return finding_on({"api", cgroup, place}, culprit).remedy;
}

constexpr const char* renice_gzip = "renice gzip (renice 19 -p $(ls /proc/977/task)), or move it off CPU 1.";
constexpr const char* lower_session = "lower the weight of gzip's session (echo 19 > /proc/977/autogroup)";

TEST(Remedies, NameTheWeightWhereThePathsPart) {
  EXPECT_EQ(remedy_of_api_in("/shop/api", gzip_in("/batch/gzip")),
            "lower the CPU weight of /batch, or move gzip off CPU 1.");
  const auto cases = std::to_array<std::array<std::string, 3>>({{"/shop/api", "/shop/api2/job", "/shop/api2"},
                                                                {"/shop", "/shop/jobs/gzip", "/shop/jobs"},
                                                                {"/", "/batch/gzip", "/batch"},
                                                                {"/", "/../batch/gzip", "/../batch"},
                                                                {"/../shop", "/gzip", "/"},
                                                                {"/../../shop", "/../gzip", "/.."}});
  for (const auto& [victim, culprit, rival] : cases) {
    EXPECT_THAT(remedy_of_api_in(victim, gzip_in(culprit)), StartsWith("lower the CPU weight of " + rival + ","));
  }
}

TEST(Remedies, ATaskThatContendsByItselfIsReniced) {
  for (const char* cgroup : {"/shop/api", "/shop", "/"}) {
    EXPECT_EQ(remedy_of_api_in("/shop/api", gzip_in(cgroup)), renice_gzip);
  }
  EXPECT_EQ(remedy_of_api_in("/", gzip_in("/", placed(7)), placed(7)), renice_gzip);
}

TEST(Remedies, NiceDoesNotReachAcrossAutogroups) {
  EXPECT_THAT(remedy_of_api_in("/", gzip_in("/", placed(8)), placed(7)), StartsWith(lower_session));
  EXPECT_THAT(remedy_of_api_in("/shop", gzip_in("/", placed(8))), StartsWith(lower_session));
}

TEST(Remedies, ACgroupWithoutTheCpuControllerHasNoWeight) {
  EXPECT_EQ(remedy_of_api_in("/a/api", gzip_in("/a/gzip", placed(0, 1)), placed(0, 1)), renice_gzip);
  EXPECT_THAT(remedy_of_api_in("/a/api", gzip_in("/b/gzip", placed(8, 2)), placed(7, 2)), StartsWith(lower_session));
}

TEST(Remedies, WhereTheCulpritCanGoNoLowerTheVictimIsRaised) {
  EXPECT_THAT(remedy_of_api_in("/shop/api", gzip_in("/shop", placed(0, 0, 139))),
              StartsWith("raise the CPU weight of /shop/api,"));
}

TEST(Remedies, ASourceWithoutGroupsPromisesNothingOfNice) {
  const std::string hedged = "move gzip off CPU 1; renice works only if the two share a cgroup and a session.";
  EXPECT_EQ(remedy_of_api_in("/", gzip_in("/", {}), {}), hedged);
  EXPECT_EQ(remedy_of_api_in("", {.comm = "gzip", .cpu = 1}, {}), hedged);
}

TEST(Remedies, NoWeightIsAdvisedAgainstARealTimeDeadlineOrKernelTask) {
  const std::string ordinary = "make gzip an ordinary task (chrt -a -o -p 0 977), or ";
  EXPECT_THAT(remedy_of_api_in("/shop", gzip_in("/batch", placed(0, 0, 98))), StartsWith(ordinary + "move it off"));
  EXPECT_THAT(remedy_of_api_in("/shop", gzip_in("/batch", placed(0, 0, -1))), StartsWith(ordinary + "cut its runtime"));
  Culprit worker = gzip_in("/");
  worker.standing.flags |= STANDING_KERNEL_THREAD;
  EXPECT_THAT(remedy_of_api_in("/shop", worker), StartsWith("move api off CPU 1,"));
}

TEST(Remedies, AServicesProcessesAreItsOwn) {
  const auto cause = [](const std::string& cgroup, const Culprit& culprit, const Scope& scope = {}) {
    return finding_on({"postgres", cgroup, placed()}, culprit, scope).cause;
  };
  EXPECT_EQ(cause("/", {.comm = "postgres", .cgroup = "/"}), Cause::own);
  EXPECT_EQ(cause("/pg.service/main", gzip_in("/pg.service/wal")), Cause::own);
  EXPECT_EQ(cause("/pg", gzip_in("/pg"), {.cgroups = {"/pg"}}), Cause::own);
  EXPECT_EQ(cause("/", {.comm = "gzip", .cgroup = "/", .scope_ns = 4'000'000'000}, {.pids = {5}}), Cause::own);

  EXPECT_EQ(cause("/one.service", {.comm = "postgres", .cgroup = "/two.service"}), Cause::other);
  EXPECT_EQ(cause("/session-1.scope", gzip_in("/session-1.scope")), Cause::sibling);
}

TEST(Remedies, NoneHoldsBackAServiceForTheHogThatDelaysIt) {
  Snapshot run = ten_seconds();
  const Culprit backends{.comm = "postgres", .cgroup = "/pg", .standing = placed()};
  threads_named(run, "postgres")
      .is({"postgres", "/pg", placed()})
      .spends(STATE_RUNNING, 5s)
      .spends(STATE_ASLEEP, 20s)
      .waits_for(2000, 4ms, backends, CAUSE_SIBLING)
      .waits_for(1500, 4ms, gzip_in("/batch"));
  threads_named(run, "gzip").is({"gzip", "/batch", placed()}).spends(STATE_RUNNING, 5s).waits_for(1250, 4ms, backends);

  const std::vector<Finding> findings = diagnose(run).list;
  ASSERT_EQ(findings.size(), 3U);
  EXPECT_EQ(findings[0].cause, Cause::own);
  EXPECT_THAT(findings[1].remedy, StartsWith("lower the CPU weight of /batch,"));
  EXPECT_EQ(findings[2].remedy, "keep the two on different CPUs; postgres waits for a CPU too.");
}

TEST(Remedies, ASpentBudgetIsNeitherAnIdleCpuNorABystander) {
  for (const auto& [prio, words] : {std::pair(-1, "SCHED_DEADLINE budget"), std::pair(98, "real-time throttling")}) {
    Snapshot run = ten_seconds();
    threads_named(run, "loop")
        .is({"loop", "/", placed(0, 0, static_cast<std::int16_t>(prio))})
        .waits(50, 50ms, CAUSE_IDLE)
        .waits_for(50, 50ms, gzip_in("/batch"));
    const std::vector<Finding> findings = diagnose(run).list;
    ASSERT_EQ(findings.size(), 1U);
    EXPECT_EQ(findings[0].cause, Cause::throttled);
    EXPECT_THAT(findings[0].text, HasSubstr(words));
  }
}

}  // namespace
}  // namespace waitscope::test
