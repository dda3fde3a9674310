// What needs no running program: the operands of USDT probes, and the other machine's convention.
#include <elf.h>
#include <fmt/format.h>
#include <gmock/gmock.h>

#include "symbols/fields/function_fields.hpp"

namespace waitscope::test {
namespace {

std::string step_listing(const std::vector<field_step>& steps) {
  std::string text;
  for (const field_step& step : steps) {
    switch (step.op) {
      case STEP_REGISTER:
        text += fmt::format("r{}{:+} ", step.size, step.operand);
        break;
      case STEP_CONSTANT:
        text += fmt::format("{} ", step.operand);
        break;
      case STEP_FAIL:
        text += read_field({}, static_cast<field_status>(step.size), 0, "").text + " ";
        break;
      case STEP_LOAD:
        text += fmt::format("load{} ", step.size);
        break;
      case STEP_BITS:
        text += fmt::format("u{}@{} ", step.size, step.shift);
        break;
      case STEP_SIGNED_BITS:
        text += fmt::format("s{}@{} ", step.size, step.shift);
        break;
      case STEP_TEXT:
        text += "text ";
        break;
      case STEP_KEEP:
        text += fmt::format("-> {}; ", step.field);
        break;
    }
  }
  return text;
}

FunctionFields fields_without_dwarf(std::uint16_t machine, const std::vector<std::string>& fields) {
  return {nullptr, machine, parse_field_queries(fields, {})};
}

const std::vector<std::string> eight_arguments{"arg0", "arg1", "arg2", "arg3", "arg4", "arg5", "arg6", "arg7"};

TEST(UsdtOperands, OfX86) {
  const std::string operands = "-4@%edi 8@-16(%rbp) -2@$-5 1@%r10b 1@%ch 4@(%rax,%rdx,4) 8f@%xmm0 %r8";
  EXPECT_EQ(step_listing(fields_without_dwarf(EM_X86_64, eight_arguments).compile_usdt(0, operands, "").entry),
            "r5+0 s32@0 -> 0; r6-16 load8 -> 1; -5 s16@0 -> 2; r10+0 u8@0 -> 3; r2+0 u8@8 u8@0 -> 4; "
            "location too complex -> 5; in a floating-point register -> 6; r8+0 -> 7; ");
}

TEST(UsdtOperands, OfArm64) {
  const std::string operands = "-4@x0 8@[sp, 16] 4@5 2@[x19] 8@[x1, x2] 8@xzr 4@w30 -8@[x29, #-8]";
  EXPECT_EQ(step_listing(fields_without_dwarf(EM_AARCH64, eight_arguments).compile_usdt(0, operands, "").entry),
            "r0+0 s32@0 -> 0; r31+16 load8 -> 1; 5 u32@0 -> 2; r19+0 load2 -> 3; location too complex -> 4; 0 -> 5; "
            "r30+0 u32@0 -> 6; r29-8 load8 -> 7; ");
}

TEST(UsdtOperands, AtTheExitAreThoseOfTheEndProbe) {
  const CompiledFields compiled =
      fields_without_dwarf(EM_X86_64, {"str(arg0)@both", "arg1@exit"}).compile_usdt(0, "8@%rbx 8@%rcx", "8@%r12");
  EXPECT_EQ(step_listing(compiled.entry), "r3+0 text -> 0; not in this function -> 2; ");
  EXPECT_EQ(step_listing(compiled.exit), "r12+0 text -> 1; ");
  EXPECT_THAT(compiled.problems,
              testing::ElementsAre(testing::FieldsAre(2, "the end probe has no 'arg1'", "its arguments are arg0")));
}

TEST(PlainWords, FollowTheMachineAndTheLanguage) {
  const auto listing = [](std::uint16_t machine, const FieldPlace& place) {
    const CompiledFields compiled = fields_without_dwarf(machine, {"arg1", "arg8", "arg16", "retval"}).compile(place);
    return step_listing(compiled.entry) + step_listing(compiled.exit);
  };
  EXPECT_EQ(listing(EM_X86_64, {.frame_register = 7, .frame_offset = 8}),
            "r4+0 -> 0; r7+24 load8 -> 1; r7+88 load8 -> 2; r0+0 -> 3; ");
  EXPECT_EQ(listing(EM_X86_64, {.frame_register = 7, .frame_offset = 8, .is_go = true}),
            "r3+0 -> 0; r11+0 -> 1; r7+64 load8 -> 2; r0+0 -> 3; ");
  EXPECT_EQ(listing(EM_AARCH64, {.frame_register = 31}), "r1+0 -> 0; r31+0 load8 -> 1; r31+64 load8 -> 2; r0+0 -> 3; ");
  EXPECT_EQ(listing(EM_AARCH64, {.frame_register = 31, .is_go = true}),
            "r1+0 -> 0; r8+0 -> 1; r31+8 load8 -> 2; r0+0 -> 3; ");
}

TEST(FieldSteps, PutConditionsFirst) {
  FunctionFields fields(nullptr, EM_X86_64, parse_field_queries({"arg0"}, {"arg1 == 1"}));
  const std::vector<field_step> steps = fields.compile({.frame_register = 7, .frame_offset = 8}).entry;
  ASSERT_EQ(steps.size(), 4);
  EXPECT_THAT(steps[1], testing::FieldsAre(1, STEP_REQUIRE, 1, FIELD_EQUAL, 1, 0));
}

}  // namespace
}  // namespace waitscope::test
