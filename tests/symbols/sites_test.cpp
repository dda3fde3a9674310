#include <elf.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <random>
#include <sstream>

#include "base/file_io.hpp"
#include "support/fixture_tree.hpp"
#include "support/paths.hpp"
#include "symbols/breakpoint_run.hpp"
#include "symbols/functions/plan_wire.hpp"
#include "symbols/module.hpp"

namespace waitscope::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::string site_specimen(const std::string& name) {
  return std::filesystem::canonical(build_dir() / "tests/symbols/specimens" / name);
}

FunctionQuery query_for_sites(const Args& targets, const Args& fields = {}) {
  FunctionQuery query{.fields = parse_field_queries(fields, {})};
  for (const std::string& target : targets) query.targets.push_back(parse_function_target(target));
  return query;
}

class Sites : public testing::Test {
 protected:
  void open_file(const std::string& path) {
    module_ = std::make_unique<Module>(shared_, path, stamp_of(open_regular(path)).inode);
    module_->hold({.root = {.held = std::make_shared<const Fd>(open("/", O_PATH | O_CLOEXEC))}});
  }
  void open_specimen(const std::string& name) { open_file(site_specimen(name)); }
  void open_bytes(const std::string& bytes) {
    const std::string name = "file" + std::to_string(++files_);
    tree_.add_file(name, bytes);
    open_file(tree_.at(name));
  }
  FilePlan plan(const Args& targets, const Args& fields = {}) {
    return module_->plan_functions(query_for_sites(targets, fields), false);
  }
  FunctionPlan only(const std::string& target, const Args& fields = {}) {
    FilePlan found = plan({target}, fields);
    EXPECT_EQ(found.functions.size(), 1U) << target << found.trouble;
    return found.functions.at(0);
  }
  std::vector<std::string> names(const std::string& target) {
    std::vector<std::string> names;
    for (const FunctionPlan& function : plan({target}).functions) names.push_back(function.name);
    return names;
  }

  /// As `entry f+3 loop`, or the refusal.
  std::vector<std::string> places(const std::string& target) {
    const FunctionPlan function = only(target);
    if (!function.refusal.empty()) return {function.refusal};
    std::vector<std::string> places;
    for (const ProbeSite& site : function.sites) {
      const std::string name = module_->name_at(site.offset);
      std::uint64_t distance = 0;
      while (module_->name_at(site.offset - distance - 1) == name) ++distance;
      places.push_back(fmt::format("{} {}+{}{}{}", site.role == SITE_ENTRY ? "entry" : "exit", name, distance,
                                   (site.flags & SITE_HEADS_LOOP) != 0 ? " loop" : "",
                                   (site.flags & SITE_NEEDS_LANDING) != 0 ? " landing" : ""));
    }
    return places;
  }

  /// Also fills `told_` with what the program says of itself.
  std::map<std::string, long> count_calls(const FilePlan& planned) {
    const BreakpointRun run = run_with_breakpoints({module_->path()}, planned,
                                                   [&](std::uint64_t offset) { return module_->is_landing(offset); });
    EXPECT_EQ(run.outcome.status, 0) << run.outcome.err;
    std::istringstream lines(run.outcome.out);
    long count = 0;
    for (std::string name; std::getline(lines >> count >> std::ws, name);) told_[name] = count;
    return run.calls;
  }

  FixtureTree tree_;
  int files_ = 0;
  Module::Shared shared_{ElfReader(Appetite::large)};
  std::unique_ptr<Module> module_;
  std::map<std::string, long> told_;
};

class SitesOfBuild : public Sites, public testing::WithParamInterface<const char*> {
 protected:
  void SetUp() override { open_specimen(std::string("sites-") + GetParam()); }
};

INSTANTIATE_TEST_SUITE_P(Each, SitesOfBuild,
                         testing::Values(
#if defined(__x86_64__)
                             "gcc-O0", "gcc-O2", "gcc-lto", "packaged",
#endif
                             "clang-O0", "clang-O2"));

// A field moves entries past prologues, and keeps them from sliding.
TEST_P(SitesOfBuild, CountWhatTheProgramCounts) {
  for (const Args& fields : {Args(), Args{"n", "sink@exit"}}) {
    const FilePlan planned = plan({"counted::*"}, fields);
    const auto calls = count_calls(planned);
    std::erase_if(told_, [](const auto& it) { return !it.first.starts_with("counted::"); });
    EXPECT_EQ(calls, told_);
    for (const FunctionPlan& function : planned.functions) EXPECT_EQ(function.missed_copies, 0U) << function.name;
  }
}

TEST_P(SitesOfBuild, ACopyIsExactOrElseMissed) {
  const FilePlan planned = plan({"doubtful::*"});
  auto calls = count_calls(planned);
  ASSERT_EQ(planned.functions.size(), 2U);
  for (const FunctionPlan& function : planned.functions) {
    const bool is_missed = function.missed_copies != 0;
    EXPECT_EQ(function.inlined_copies + function.missed_copies, 1U) << function.name;
    EXPECT_EQ(!function.refusal.empty(), is_missed) << function.name;
    for (const std::string& key : {function.name, function.name + "!"})
      EXPECT_EQ(calls[key], is_missed ? 0 : told_[key]) << key;
  }
}

TEST_P(SitesOfBuild, UsdtProbesAloneAndInPairs) {
  const FilePlan planned = plan({"usdt:shop:tick", "usdt:shop:begin..end"});
  EXPECT_EQ(count_calls(planned), (std::map<std::string, long>{{"usdt:shop:tick", 6}, {"usdt:shop:begin..end", 12}}));
  const std::vector<ProbeSite>& pair = planned.functions.at(1).sites;
  EXPECT_NE(pair.front().semaphore, 0U);
  EXPECT_NE(pair.front().semaphore, pair.back().semaphore);
  EXPECT_THAT(only("usdt:shop:begin..ends").refusal, HasSubstr("no probe shop:ends to end it, but has shop:end"));
  EXPECT_THAT(plan({"usdt:shop:tock"}).nearest, ElementsAre("usdt:shop:tick"));
}

TEST_P(SitesOfBuild, NamesOverloadsInstancesAndAliases) {
  EXPECT_THAT(names("named::place"), ElementsAre("named::place", "named::place"));
  EXPECT_THAT(only("named::place(int)").signature, HasSubstr("(int n)"));
  EXPECT_THAT(only("named::place(const char *, double)").signature, HasSubstr("text"));
  EXPECT_THAT(names("_ZN5named5placeEi"), ElementsAre("_ZN5named5placeEi"));
  EXPECT_THAT(names("named::twice"), ElementsAre("named::twice<int>", "named::twice<long>"));
  EXPECT_THAT(names("named::tagged"), ElementsAre("named::tagged[abi:v2]"));
  EXPECT_THAT(names("*_alias"), ElementsAre("first_alias"));
}

TEST_F(Sites, AMissedNameGetsTheNearest) {
  open_specimen("sites-clang-O2");
  EXPECT_THAT(plan({"place"}).nearest, ElementsAre("named::place"));
  EXPECT_THAT(plan({"named::plcae"}).nearest, ElementsAre("named::place"));
  EXPECT_THAT(plan({"named::place(long)"}).nearest, Contains("named::place(int)"));
  EXPECT_THAT(plan({"named::place", "nothing_like_it"}).nearest, IsEmpty());
}

TEST_F(Sites, WhatIsNoOrdinaryFunctionIsRefused) {
  open_specimen("sites-clang-O2");
  EXPECT_THAT(only("_start").refusal, HasSubstr("where the program starts"));
  EXPECT_THAT(only("chosen").refusal, HasSubstr("IFUNC"));
  EXPECT_THAT(module_->interpreter(), HasSubstr("/ld-linux"));
}

TEST_F(Sites, AFieldIsAProblemOnlyIfNoFunctionHasIt) {
  open_specimen("sites-clang-O2");
  const FilePlan planned = plan({"named::place"}, {"text", "nothing"});
  ASSERT_EQ(planned.problems.size(), 1U);
  EXPECT_EQ(planned.problems[0].field, 1U);
}

TEST_F(Sites, GoIsEnteredAfterItsStackCheck) {
  for (const std::string name : {"sites-go", "sites-go-stripped"}) {
    SCOPED_TRACE(name);
    open_specimen(name);
    const FunctionPlan place = only("main.(*Shop).Place");
    ASSERT_EQ(place.sites.size(), 2U);
    EXPECT_EQ(place.sites[0].flags & (SITE_IN_GO | SITE_HEADS_LOOP | SITE_NEEDS_LANDING), SITE_IN_GO);
    EXPECT_EQ(module_->name_at(place.sites[0].offset - 6), place.name);
    EXPECT_EQ(place.turn_offset != 0, name == "sites-go");
    EXPECT_THAT(only("main.First").refusal, IsEmpty());
    // It has a wrapper for callers in assembly.
    EXPECT_THAT(only("runtime.newproc").refusal, IsEmpty());
    for (const char* unsafe : {"mcall", "systemstack", "morestack", "memmove", "sigtrampgo"}) {
      EXPECT_THAT(only(std::string("runtime.") + unsafe).refusal, testing::Not(IsEmpty())) << unsafe;
    }
  }
}

TEST_F(Sites, Arm64ByHand) {
  open_specimen("by_hand_aarch64.so");
  EXPECT_THAT(places("signs_return"), ElementsAre("entry signs_return+0 landing", "exit signs_return+12"));
  EXPECT_THAT(places("has_literal"), ElementsAre("entry has_literal+0", "exit has_literal+12"));
  EXPECT_THAT(places("calls_tail"), ElementsAre("entry calls_tail+0", "exit calls_tail+8", "exit returns+0"));
  EXPECT_THAT(places("returns"), ElementsAre("entry returns+0", "exit returns+0"));
  EXPECT_THAT(places("jumps_away"), ElementsAre("entry jumps_away+0 landing"));
  EXPECT_THAT(places("starts_exclusive"), ElementsAre("the kernel cannot probe its first instruction"));
  EXPECT_THAT(places("switches_stack"), ElementsAre("it switches stacks"));

  const std::uint64_t retries = only("retries").sites.at(0).offset;
  EXPECT_FALSE(module_->is_landing(retries + 12));
  EXPECT_TRUE(module_->is_landing(retries + 24));
}

#if defined(__x86_64__)
TEST_F(Sites, WhatMayBeDataGetsNoProbe) {
  open_specimen("by_hand_x86_64.so");
  EXPECT_THAT(places("reads_its_code"), ElementsAre("it has data among its instructions, at +0x9"));
  EXPECT_THAT(places("jumps_over_data"), ElementsAre("it jumps into an instruction, at +0x3"));
  EXPECT_THAT(places("is_undecodable"), ElementsAre("its instruction at +0x0 cannot be decoded"));
  EXPECT_THAT(places("has_no_size"), ElementsAre(HasSubstr("tells where it ends")));
  EXPECT_THAT(places("has_unreached_bytes"), ElementsAre("entry has_unreached_bytes+0", "exit has_unreached_bytes+3"));
  EXPECT_THAT(places("has_late_instructions"),
              ElementsAre("entry has_late_instructions+0", "exit has_late_instructions+44"));
}

TEST_F(Sites, JumpsOfHandWrittenCode) {
  open_specimen("by_hand_x86_64.so");
  EXPECT_THAT(places("switches_stack"), ElementsAre("it switches stacks"));
  EXPECT_THAT(places("yields"), ElementsAre("entry yields+0 landing"));
  EXPECT_THAT(places("skips_lock"), ElementsAre("entry skips_lock+2", "exit skips_lock+7"));
  EXPECT_THAT(places("loops_to_start"), ElementsAre("entry loops_to_start+2 loop", "exit loops_to_start+4"));
  EXPECT_THAT(places("enters_midway"), ElementsAre("exit is_entered_midway+4", "entry enters_midway+0"));
  EXPECT_THAT(places("uses_retpoline"), ElementsAre("entry uses_retpoline+0 landing"));
  EXPECT_THAT(places("runs_on"), ElementsAre("entry runs_on+0 landing"));
}

TEST_F(Sites, ExitsGoAfterTheCallsOnlyIfAllAreKnownAndCheap) {
  open_specimen("by_hand_x86_64.so");
  EXPECT_THAT(places("only_called"), ElementsAre("entry only_called+0 landing", "exit calls_all+7"));
  for (const std::string name :
       {"called_before_a_join", "called_before_a_store", "also_jumped_to", "also_pointed_to", "also_in_a_table"}) {
    EXPECT_THAT(places(name), ElementsAre("entry " + name + "+0", "exit " + name + "+2"));
  }
}

TEST_F(Sites, AnEntrySlidesOnlyWhileItReadsTheSame) {
  open_specimen("by_hand_x86_64.so");
  EXPECT_THAT(places("slides"), ElementsAre("entry slides+13", "exit slides+22"));
  EXPECT_THAT(places("is_entered_midway"), ElementsAre("entry is_entered_midway+0", "exit is_entered_midway+4"));
  EXPECT_THAT(places("starts_with_lock"), ElementsAre("entry starts_with_lock+3", "exit starts_with_lock+3"));
  EXPECT_THAT(places("starts_with_syscall"), ElementsAre("the kernel cannot probe its first instruction"));

  const ProbeSite slid = only("slides", {"arg1", "arg6"}).sites.at(0);
  EXPECT_EQ(slid.flags, 0);
  EXPECT_EQ(slid.frame_offset, 32);
  // The seventh argument is at the frame.
  const auto from_stack =
      std::ranges::find_if(slid.steps, [](const field_step& it) { return it.op == STEP_REGISTER && it.size == 7; });
  ASSERT_NE(from_stack, slid.steps.end());
  EXPECT_EQ(from_stack[0].operand + from_stack[1].operand, 32);
  const ProbeSite kept = only("slides", {"arg0"}).sites.at(0);
  EXPECT_EQ(kept.flags, SITE_IS_STEPPED);
  EXPECT_EQ(kept.offset, slid.offset - 13);

  for (std::uint64_t distance = 0; distance < 23; ++distance)
    EXPECT_EQ(module_->is_landing(kept.offset + distance), distance == 18);
}

TEST_F(Sites, WithoutDebugInformationAPartShowsThatHeadsWereInlined) {
  open_specimen("sites-gcc-plain");
  const FilePlan planned = plan({"counted::split", "counted::cold", "counted::table", "counted::cloned"});
  auto calls = count_calls(planned);
  for (const char* name : {"counted::cold", "counted::table", "counted::cloned"})
    EXPECT_EQ(calls[name], told_[name]) << name;
  // Twelve calls are of the whole function. Of the 36 with an inlined head, a third go on to the part.
  EXPECT_EQ(calls["counted::split"], 24);
  EXPECT_EQ(planned.functions.at(0).missed_copies, 3U);
  std::vector<ProbeSite> entries = only("counted::cloned", {"arg1"}).sites;
  std::erase_if(entries, [](const ProbeSite& site) { return site.role != SITE_ENTRY; });
  EXPECT_EQ(entries.at(0).steps.at(0).op, STEP_FAIL);
}
#endif

TEST_F(Sites, AFileThatIsNoProgramGivesTrouble) {
  open_bytes("#!/bin/sh\n");
  EXPECT_EQ(plan({"main"}).trouble, "it is not an ELF file");
  std::string bytes = read_small_file(site_specimen("by_hand_aarch64.so")).value();
  bytes[EI_CLASS] = ELFCLASS32;
  open_bytes(bytes);
  EXPECT_THAT(plan({"main"}).trouble, HasSubstr("32-bit"));
}

TEST_F(Sites, DamagedFilesLeaveTheReaderWorking) {
  const std::string whole = read_small_file(site_specimen("sites-clang-O2")).value();
  std::minstd_rand random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  for (int round = 0; round < 20; ++round) {
    std::string bytes = whole;
    for (int i = 0; i < 100; ++i) bytes[random() % bytes.size()] = static_cast<char>(random());
    open_bytes(bytes);
    for (const FunctionPlan& function : plan({"*"}).functions) {
      for (const ProbeSite& site : function.sites) EXPECT_LT(site.offset, bytes.size());
    }
  }
  open_bytes(whole);
  EXPECT_THAT(only("main").refusal, IsEmpty());
}

TEST(PlanOnTheWire, IsTakenOnlyWholeAndWithinLimits) {
  const FunctionQuery query = query_for_sites({"f"}, {"n"});
  const FilePlan plan{
      .functions = {{.name = "f",
                     .sites = {{.offset = ~0ULL, .frame_offset = -8, .steps = {{.operand = -1, .op = STEP_CONSTANT}}}},
                     .field_types = {{.enumerators = {{7, "GOLD"}}}}}}};
  const std::string bytes = encode_file_plan(plan);
  const FunctionPlan function = decode_file_plan(bytes, query).value().functions.at(0);
  EXPECT_EQ(function.sites.at(0).offset, ~0ULL);
  EXPECT_EQ(function.sites.at(0).frame_offset, -8);
  EXPECT_EQ(function.field_types.at(0).enumerators.at(7), "GOLD");
  for (std::size_t size = 0; size < bytes.size(); ++size) EXPECT_FALSE(decode_file_plan(bytes.substr(0, size), query));

  const auto is_taken_after = [&](void (*spoil)(FunctionPlan&)) {
    FilePlan spoiled = plan;
    spoil(spoiled.functions[0]);
    return decode_file_plan(encode_file_plan(spoiled), query).has_value();
  };
  EXPECT_FALSE(is_taken_after([](FunctionPlan& it) { it.target = 1; }));
  EXPECT_FALSE(is_taken_after([](FunctionPlan& it) { it.field_types.clear(); }));
  EXPECT_FALSE(is_taken_after([](FunctionPlan& it) { it.sites[0].frame_register = SITE_REGISTERS; }));
  EXPECT_FALSE(is_taken_after([](FunctionPlan& it) { it.sites[0].steps[0].field = MAX_FIELDS; }));
  EXPECT_FALSE(
      is_taken_after([](FunctionPlan& it) { it.landing_steps.resize(MAX_FIELD_STEPS + 1, {.op = STEP_ADD}); }));
}

}  // namespace
}  // namespace waitscope::test
