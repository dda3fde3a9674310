#include "symbols/functions/landings.hpp"

#include <algorithm>
#include <cstring>

#include "symbols/functions/host_flow.hpp"

namespace waitscope {
namespace {

constexpr std::size_t max_landing_sites = 64;
constexpr std::size_t max_replacing_landings = 16;

}  // namespace

std::vector<SiteDraft> LandingPlanner::after_calls(std::uint64_t start, const SiteDraft& exit) {
  std::vector<SiteDraft> sites;
  std::vector<std::uint64_t> callees{start};
  for (std::size_t i = 0; i < callees.size() && i < max_landing_sites; ++i) {
    for (const Instruction* transfer : graph_.transfers_to(callees[i])) {
      const CodePiece& caller = *graph_.piece_at(transfer->address);
      const Instruction* landing = caller.at(transfer->end());
      if (transfer->flow != Instruction::Flow::call) {
        if (std::ranges::count(callees, caller.extent.start) == 0) callees.push_back(caller.extent.start);
      } else if (landing != nullptr && landing->is_probeable && !file_.starts_handler(landing->address) &&
                 sites.size() < max_landing_sites) {
        SiteDraft& site = sites.emplace_back(exit);
        site.step = landing;
        site.landing = landing->address;
        site.flags |= SITE_MAY_JOIN;
      }
    }
  }
  return sites;
}

std::vector<SiteDraft> LandingPlanner::instead_of_returns(std::uint64_t start, const SiteDraft& exit) {
  const std::vector<const Instruction*> calls = graph_.transfers_to(start);
  if (calls.empty() || calls.size() > max_replacing_landings || graph_.has_undecoded_transfers_to(start)) return {};
  std::vector<SiteDraft> sites;
  for (const Instruction* call : calls) {
    std::optional<SiteDraft> site = cheap_exit_after(*call, exit);
    if (!site) return {};
    sites.push_back(std::move(*site));
  }
  const bool saves = std::ranges::any_of(sites, [](const SiteDraft& site) { return site.step->is_emulated; });
  return saves && !may_be_pointed_to(start) ? sites : std::vector<SiteDraft>();
}

std::optional<SiteDraft> LandingPlanner::cheap_exit_after(const Instruction& call, SiteDraft exit) {
  const CodePiece& caller = *graph_.piece_at(call.address);
  const auto copy = copy_starts_.lower_bound(caller.extent.start);
  exit.landing = call.end();
  exit.step = caller.at(exit.landing);
  if (call.flow != Instruction::Flow::call || exit.step == nullptr || file_.starts_handler(exit.landing) ||
      (copy != copy_starts_.end() && caller.extent.holds(*copy))) {
    return {};
  }
  const HostFlow flow(graph_, {caller.extent});
  // A probe on a join would cost the other paths too, however rare the call is.
  const auto is_straight = [&](std::uint64_t at) { return flow.is_straight(at) && graph_.transfers_to(at).empty(); };
  if (!is_straight(exit.landing)) return {};
  slide_site(file_, caller, exit, [&](const Instruction& step) { return is_straight(step.end()); });
  return is_cheap_to_probe(*exit.step) ? std::optional(std::move(exit)) : std::nullopt;
}

// An export, a relocation, a pointer in data and an immediate all hold the low half of the address. The other way that
// x86-64 has to name it is by its distance from the end of an instruction.
bool LandingPlanner::may_be_pointed_to(std::uint64_t address) {
  if (pointed_to_.empty()) {
    const auto code = std::ranges::find_if(
        file_.segments(), [&](const Elf64_Phdr& segment) { return address - segment.p_vaddr < segment.p_filesz; });
    code_start_ = code->p_vaddr;
    pointed_to_.resize(code->p_filesz);
    const auto mark = [&](std::uint32_t low_half) {
      const std::uint32_t at = low_half - static_cast<std::uint32_t>(code_start_);
      if (at < pointed_to_.size()) pointed_to_[at] = true;
    };
    for (const Elf64_Phdr& segment : file_.segments()) {
      const CodeBytes bytes = file_.bytes_at(segment.p_vaddr);
      const bool is_code = (segment.p_flags & PF_X) != 0;
      for (std::size_t at = 0; at + sizeof(std::uint32_t) <= bytes.size(); ++at) {
        std::uint32_t word = 0;
        std::memcpy(&word, &bytes[at], sizeof word);
        mark(word);
        const bool is_relative = is_code && at > 0 && (bytes[at - 1] & 0xc7) == 0x05;
        if (is_relative) mark(static_cast<std::uint32_t>(segment.p_vaddr + at + sizeof word + word));
      }
    }
  }
  return address - code_start_ >= pointed_to_.size() || pointed_to_[address - code_start_];
}

}  // namespace waitscope
