#include "symbols/functions/site_slide.hpp"

#include <algorithm>

namespace waitscope {
namespace {

constexpr int max_slid_instructions = 32;

bool keeps_readings(const SiteDraft& site, const Instruction& step, CodeFrame bare, bool has_no_locals) {
  if (step.may_write(bare.base) || step.may_write(site.frame.base)) return false;
  for (const field_step& read : site.steps) {
    if (read.op == STEP_REGISTER && step.may_write(read.size)) return false;
  }
  const bool stores = step.access == Instruction::Access::store;
  if (!(stores || step.stack_change != 0) || !reads_memory(site.steps)) return true;
  // No field is in a frame that is only now being made.
  return has_no_locals && (!stores || (step.base == bare.base && step.scale == 0 &&
                                       step.displacement + step.access_bytes <= site.frame.offset - bare.offset));
}

/// A call that has returned comes first, then what ends there, what begins, and last the instruction's own return.
std::int64_t order_of_site(const SiteDraft& site) {
  const bool ends = site.role == SITE_EXIT;
  const std::int64_t turn = site.landing != 0 ? 0 : !ends ? 2 : site.ends_frame ? 3 : 1;
  return turn << 32 | (ends ? ~site.depth : site.depth);
}

}  // namespace

bool is_cheap_to_probe(const Instruction& step) {
  return step.is_emulated || (step.flow == Instruction::Flow::ret && step.size == 1);
}

bool reads_memory(const std::vector<field_step>& steps) {
  return std::ranges::any_of(steps,
                             [](const field_step& step) { return step.op == STEP_LOAD || step.op == STEP_TEXT; });
}

void move_steps(std::vector<field_step>& steps, std::int64_t distance, std::uint8_t stack_register,
                std::int64_t stack_change) {
  for (field_step& step : steps) {
    if (step.op == STEP_ADDRESS) step.operand -= distance;
    if (step.op == STEP_REGISTER && step.size == stack_register) step.operand -= stack_change;
  }
}

bool slide_site(CodeFile& file, const CodePiece& piece, SiteDraft& site,
                const std::function<bool(const Instruction&)>& may_advance) {
  const CodeFrame bare = file.bare_frame();
  const bool has_no_locals = site.role == SITE_ENTRY && site.copy == 0 && site.frame == bare;
  SiteDraft moved = site;
  for (int count = 0; count < max_slid_instructions && !is_cheap_to_probe(*moved.step); ++count) {
    const Instruction& step = *moved.step;
    const bool is_variable = step.reference != 0 || step.base == file.instructions().conventions.frame_register;
    const bool is_local = step.access == Instruction::Access::none || step.base == bare.base ||
                          (site.landing != 0 && is_variable) || step.base == moved.frame.base ||
                          step.base == Instruction::thread_register;
    if (step.flow != Instruction::Flow::next || &step == &piece.code.back() || (!is_local && site.step->is_probeable) ||
        !keeps_readings(moved, step, bare, has_no_locals) || !may_advance(step)) {
      break;
    }
    ++moved.step;
    move_steps(moved.steps, step.size, bare.base, step.stack_change);
    if (moved.frame.base == bare.base) moved.frame.offset -= step.stack_change;
    if (is_cheap_to_probe(*moved.step) || !site.step->is_probeable) site = moved;
  }
  return site.step->is_probeable;
}

ProbeSite finish_site(CodeFile& file, SiteDraft site) {
  const Instruction& step = *site.step;
  if (!step.is_emulated) site.flags |= SITE_IS_STEPPED;
  if (step.flow == Instruction::Flow::ret && step.size == 1) site.flags |= SITE_ON_RET;
  return {.offset = file.offset_of(step.address).value_or(0),
          .landing = site.landing != 0 ? file.offset_of(site.landing).value_or(0) : 0,
          .order = order_of_site(site),
          .role = site.role,
          .flags = site.flags,
          .frame_register = site.frame.base,
          .frame_offset = site.frame.offset,
          .copy = site.copy,
          .steps = std::move(site.steps)};
}

}  // namespace waitscope
