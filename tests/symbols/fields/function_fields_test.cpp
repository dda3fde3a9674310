#include <gmock/gmock.h>

#include "symbols/fields/stopped_program.hpp"

namespace waitscope::test {
namespace {

using testing::AnyOf;
using testing::HasSubstr;

#ifdef __aarch64__
constexpr bool fields_are_of_arm64 = true;
const std::vector<std::string> field_compilers{"clang"};
#else
constexpr bool fields_are_of_arm64 = false;
const std::vector<std::string> field_compilers{"clang", "gcc"};
#endif

std::vector<std::string> field_builds() {
  std::vector<std::string> builds;
  for (const std::string& compiler : field_compilers) {
    for (const char* flags : {"-O0-4", "-O0-5", "-O2-4", "-O2-5"}) builds.push_back(compiler + flags);
  }
  return builds;
}

class FieldsOfABuild : public testing::TestWithParam<std::string> {
 protected:
  static bool is_optimized() { return GetParam().find("O2") != std::string::npos; }
  /// For arm64, Clang gives some narrow arguments no place at all.
  static std::string if_kept(const std::string& value) {
    return fields_are_of_arm64 && is_optimized() ? "null (optimized out)" : value;
  }
  std::string inspect(const FieldProgram::Texts& fields) { return program_.read("inspect", fields); }
  /// The conditions that hold.
  FieldProgram::Texts holding(FieldProgram::Texts conditions) {
    std::erase_if(conditions, [&](const std::string& condition) {
      const std::string outcome = program_.read("inspect", {}, {condition});
      EXPECT_THAT(outcome, AnyOf("", "dropped")) << condition;
      return outcome == "dropped";
    });
    return conditions;
  }

  FieldProgram program_{"places-" + GetParam()};
};

INSTANTIATE_TEST_SUITE_P(, FieldsOfABuild, testing::ValuesIn(field_builds()), [](const auto& build) {
  std::string name = build.param;
  std::ranges::replace(name, '-', '_');
  return name;
});

TEST_P(FieldsOfABuild, NarrowValuesLoseWhatIsAboveThem) {
  EXPECT_EQ(program_.read("narrow", {"a", "b", "c", "arg3", "e", "f", "retval"}),
            "-3 | 250 | -300 | 4000000000 | " + if_kept("true") + " | HIGH | -301");
}

TEST_P(FieldsOfABuild, ArgumentsOnTheStack) {
  EXPECT_EQ(program_.read("many", {"a", "f", "g", "h", "i", "j"}),
            "1 | 6 | 7 | 8 | " + if_kept("-9") + " | 1125899906842624");
}

TEST_P(FieldsOfABuild, ArgumentsThatTheFunctionHasYetToStore) {
  EXPECT_EQ(program_.read("addressed", {"first", "pair.high", "pair.far", "last"}), "-1 | 3 | 4 | 5");
}

TEST_P(FieldsOfABuild, StructsByValue) {
  EXPECT_EQ(program_.read("by_value",
                          {"mixed.whole", "pair.low", "pair.high", "pair.far", "bulk.third", "owner.held", "after"}),
            "2 | -3 | 4 | 5 | 8 | 9 | 10");
}

TEST_P(FieldsOfABuild, StructsAsResults) {
  EXPECT_EQ(program_.read("by_value", {"retval.low", "retval.high", "retval.far"}), "10 | -10 | 7");
  EXPECT_EQ(program_.read("returns_bulk", {"seed", "retval.third"}), "20 | 22");
  EXPECT_EQ(program_.read("returns_owner", {"seed", "retval.held"}), "30 | 30");
}

TEST_P(FieldsOfABuild, RealsAreReadOnlyFromMemory) {
  const std::string in_register = "null (in a floating-point register)";
  EXPECT_EQ(program_.read("reals", {"real", "whole", "retval"}),
            (is_optimized() ? in_register : "2.5") + " | 4 | " + in_register);
  EXPECT_EQ(inspect({"crate->ratio", "crate->weight"}), "0.1 | -2.5");
}

TEST_P(FieldsOfABuild, MembersThroughPointersReferencesBasesAndUnions) {
  EXPECT_EQ(inspect({"crate->next->next.id", "same->right", "crate->left", "crate->Right.both", "crate->cents",
                     "(*crate).bytes.lowest", "crate->grid[1][2]", "*count"}),
            "7 | 2 | 1 | 6 | -4 | 252 | -6 | -9");
  EXPECT_EQ(inspect({"crate->none", "crate->none->id", "crate->none->city"}),
            "0x0 | null (null pointer) | null (null pointer)");
}

TEST_P(FieldsOfABuild, PackedBitFieldsAndEnums) {
  EXPECT_EQ(inspect({"crate->tight.low", "crate->tight.across", "crate->tight.wide", "crate->tight.flag",
                     "crate->grade", "crate->drift", "crate->odd"}),
            "5 | -1000000000 | 1099511627779 | true | HIGH | BACK | 5");
}

TEST_P(FieldsOfABuild, Texts) {
  EXPECT_EQ(
      inspect({"crate->code", "crate->city", "crate->label", "*crate->label", "crate->absent", "str(crate->counted)"}),
      R"("full" | "Oslo" | "Oslo" | 79 | null (null pointer) | "abc")");
}

TEST_P(FieldsOfABuild, TypesThatAnotherUnitDefines) {
  EXPECT_EQ(program_.read("elsewhere", {"opaque->secret", "keyed->key", "diamond->shared"}),
            "99 | 31 | null (location too complex)");
}

TEST_P(FieldsOfABuild, Variables) {
  EXPECT_EQ(
      inspect({"total", "depot::total", "Crate::made", "latest->id", "twin", "::stranger", "limit", "per_thread"}),
      std::string("100 | 100 | 12 | 7 | 1 | 77 | 64 | ") +
          (fields_are_of_arm64 ? "null (optimized out)" : "null (location too complex)"));
}

TEST_P(FieldsOfABuild, TheExitFollowsWhatTheEntrySaw) {
  EXPECT_EQ(program_.read("grow", {"this->id@both", "total@both", "calls@both", "latest->label@exit", "retval"}),
            R"(7 | 10 | 100 | 103 | 40 | 41 | "Aslo" | -10)");
  EXPECT_EQ(program_.read("redirected", {"crate->id@exit", "step@both", "retval->id"}), "55 | 50 | 50 | 55");
  EXPECT_EQ(program_.read("peek", {"id", "arg0->id"}), "7 | 7");
}

TEST_P(FieldsOfABuild, AFunctionThatWasReshapedGivesOnlyWhatIsLeft) {
  EXPECT_EQ(program_.read("reshaped", {"needless", "constant", "needed", "arg3", "retval"}),
            is_optimized() ? "null (optimized out) | 60 | 70 | 70 | null (optimized out)" : "50 | 60 | 70 | 70 | 140");
}

TEST_P(FieldsOfABuild, AnInlinedCopyHasItsArgumentsAsTheyWerePassed) {
  EXPECT_EQ(program_.read("folded", {"crate->id", "step"}), "7 | 11");
}

TEST_P(FieldsOfABuild, Conditions) {
  const FieldProgram::Texts true_ones{
      "crate->id == 7",           "crate->cents < 0",       "crate->cents >= -4",         "crate->id <= 0x7",
      "crate->grade == TOP",      "crate->drift == BACK",   "crate->grade != Grade::LOW", "crate->tight.flag == true",
      "crate->none == null",      "crate->label != null",   "crate->absent == null",      "crate->city == Oslo",
      "crate->code == 'full'",    "crate->label != \"Os\"", "crate->ratio == 0.1",        "crate->ratio > -1",
      "crate->weight < -2",       "crate->weight < 1",      "crate->nothing == 0",        "crate->nothing >= 0",
      "crate->tight.first == 'a'"};
  EXPECT_EQ(holding(true_ones), true_ones);
  EXPECT_THAT(
      holding({"crate->id > 7", "crate->cents > 0", "crate->city == Osl", "crate->none->id != 1", "crate->weight > -2",
               "crate->weight < -3", "crate->nothing < 0", "crate->ratio > 0.5", "crate->absent == ''"}),
      testing::IsEmpty());
  EXPECT_EQ(program_.read("grow", {"amount"}, {"retval == -10", "this->id@exit == 10"}), "3");
  EXPECT_EQ(program_.read("grow", {"amount"}, {"this->id@exit == 7"}), "dropped");
}

TEST_P(FieldsOfABuild, Signatures) {
  EXPECT_EQ(
      program_.signature("declared"),
      GetParam().starts_with("gcc")
          ? "int declared(const char *const *names, int (*compare)(const void *, long int), short int (&row)[3], ...)"
          : "int declared(const char *const *names, int (*compare)(const void *, long), short (&row)[3], ...)");
  EXPECT_EQ(program_.signature("redirected"), "depot::Crate *redirected(depot::Crate *crate, int step)");
  EXPECT_EQ(program_.signature("peek"), "int peek() const");
  EXPECT_EQ(program_.signature("~Keyed"), "~Keyed()");
}

#ifndef __aarch64__
TEST(FieldsOfUntrackedVariables, AreFoundByTheConventionOrNotAtAll) {
  FieldProgram program("places-untracked");
  EXPECT_EQ(program.read("inspect", {"crate->id", "*count"}), "7 | -9");
  EXPECT_EQ(program.read("reshaped", {"needed"}), "null (location too complex)");
  EXPECT_EQ(program.read("folded", {"step"}), "null (optimized out)");
}
#endif

TEST(FieldsOfTypeUnits, HaveTheirNames) {
  EXPECT_EQ(FieldProgram("places-type_units").read("inspect", {"crate->Right.both", "Crate::made"}), "6 | 12");
}

TEST(FieldsOfAnAssignedArgument, AreWhatWasPassed) {
  for (const std::string& build : field_builds()) {
    EXPECT_EQ(FieldProgram("places-" + build).read("advanced", {"step"}), "1") << build;
  }
}

TEST(FieldProblems, SayWhatToTypeInstead) {
  FieldProgram program("places-clang-O2-5");
  const auto problem = [&](const std::string& field) { return program.read("inspect", {field}); };
  EXPECT_EQ(problem("crat"),
            "depot::inspect has no argument 'crat', and sees no variable of that name | did you mean crate?");
  EXPECT_EQ(problem("arg3"), "depot::inspect has no argument 'arg3' | its arguments are crate, same, count");
  EXPECT_THAT(problem("stranger"), HasSubstr("or did you mean ::stranger?"));
  EXPECT_THAT(problem("totl"), HasSubstr("or did you mean depot::total?"));
  EXPECT_THAT(problem("local"), HasSubstr("is a local variable"));
  EXPECT_EQ(problem("crate->wieght"), "depot::Crate has no member 'wieght' | did you mean weight?");
  EXPECT_EQ(
      problem("crate->tight"),
      "crate->tight has the type depot::Tight, which is not one value | add a member: first, low, across, wide, flag");
  EXPECT_THAT(problem("crate->both"), HasSubstr("inherits several members named 'both'"));
  EXPECT_THAT(problem("crate->grid[2][0]"), HasSubstr("short[2][3], which has no element 2"));
  EXPECT_THAT(problem("crate->id.x"), HasSubstr("crate->id has the type int, which has no members"));
  EXPECT_THAT(problem("crate->huge"), HasSubstr("which cannot be read"));
  EXPECT_THAT(problem("str(crate->id)"), HasSubstr("which is no text"));
  EXPECT_EQ(problem("retval"), "depot::inspect returns nothing | leave out retval");

  const auto refusal = [&](const std::string& condition) { return program.read("inspect", {}, {condition}); };
  EXPECT_EQ(refusal("crate->drift == BAKC"), "crate->drift is an enum without the value BAKC | did you mean BACK?");
  EXPECT_THAT(program.read("elsewhere", {}, {"diamond->shared == 8"}),
              HasSubstr("which is always null (location too complex)"));
  EXPECT_THAT(refusal("crate->city < a"), HasSubstr("texts have no order"));
  EXPECT_THAT(refusal("crate->id == seven"), HasSubstr("is a whole number"));
  EXPECT_THAT(refusal("crate->tight.low > -1"), HasSubstr("is unsigned"));
}

TEST(FieldProblems, TooManyStepsAreOne) {
  std::string path = "crate";
  for (int i = 0; i < 45; ++i) path += "->next";
  FieldProgram program("places-clang-O2-5");
  EXPECT_EQ(program.read("inspect", {path + "->id"}), "7");
  EXPECT_THAT(program.read("inspect", {path + "->id", path + "->cents"}), HasSubstr("more than the 95 steps"));
}

TEST(FieldsWithoutTypes, ArePlainWords) {
  FieldProgram program("places-lines");
  EXPECT_EQ(program.read("many", {"arg0", "arg5", "arg9"}), "1 | 6 | 1125899906842624");
  EXPECT_EQ(program.read("grow", {"int(arg1)", "int(retval)"}), "3 | -10");
  EXPECT_THAT(program.read("grow", {"amount"}), HasSubstr("no debug information to find 'amount' in | build with -g"));
  EXPECT_THAT(program.read("grow", {"arg0->id"}), HasSubstr("no debug information to find 'id' in"));
  EXPECT_EQ(program.signature("grow"), "");
}

TEST(FieldsOfTheStandardLibrary, AreWhatTheyHold) {
  for (const std::string& compiler : field_compilers) {
    FieldProgram program("standard_types-" + compiler);
    EXPECT_EQ(program.read("wrap", {"parcel->name", "parcel->empty", "copy", "view", "last", "retval"}),
              R"("a name too long to be kept inside" | "" | "short" | "viewed" | 4 | "short!")");
    EXPECT_EQ(program.read("wrap", {"parcel->users", "parcel->sizes[2]", "*parcel->shared", "parcel->inner->inner",
                                    "parcel->inner->name@exit"}),
              "-2 | 3 | 55 | 0x0 | \"" + std::string(FIELD_TEXT_BYTES, 'x') + "...\"");
    EXPECT_EQ(program.read("wrap", {"last"}, {"view == viewed"}), "4");
  }
}

TEST(FieldsOfGo, FollowItsConvention) {
  FieldProgram program("places-go");
  const std::string place = "main.(*order).place";
  EXPECT_EQ(
      program.read(place, {"o.next.serial@both", "note", "p.small", "p.large", "unused", "o.empty", "str(o.data)"}),
      R"(-7 | 8 | "note" | -2 | 30 | 9 | "" | "bytes")");
  EXPECT_EQ(program.read(place, {"retval", "retval1", "text@exit", "err.tab@exit", "main.served@both", "latest.name"}),
            R"(34 | "first" | "first" | 0x0 | 41 | 42 | "first")");
  EXPECT_EQ(program.read("main.spilled", {"first", "row[1]", "g", "text", "last", "retval[0]", "retval[1]", "retval1"}),
            R"(-1 | 3 | 10 | "far" | 11 | 0 | -1 | true)");
  EXPECT_EQ(program.read("main.(*order).widely", {"w.a", "w.e", "escaping"}), "1 | 5 | 6");
  EXPECT_EQ(program.read("main.small", {"wanted", "last", "retval"}), "2 | 3 | 87");
  EXPECT_EQ(program.read("main.generic", {"value", "count"}), R"("any" | 6)");
  EXPECT_EQ(program.signature(place),
            "func main.(*order).place(o *main.order, note string, ratio float64, p main.padded, unused uint16) "
            "(count int, text string, err error)");
}

}  // namespace
}  // namespace waitscope::test
