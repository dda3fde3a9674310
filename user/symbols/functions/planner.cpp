#include "symbols/functions/planner.hpp"

#include <algorithm>
#include <set>

#include "base/nearest.hpp"
#include "model/function_target.hpp"
#include "model/stack.hpp"
#include "symbols/functions/function_sites.hpp"
#include "symbols/functions/usdt_notes.hpp"

namespace waitscope {
namespace {

ProbeSite usdt_site(CodeFile& file, const UsdtNote& note, site_role role, std::vector<field_step> steps) {
  ProbeSite site = finish_site(
      file, {&note.nop, role, file.bare_frame(), std::move(steps), 0, SITE_BY_THREAD, innermost_site_depth});
  site.semaphore = note.semaphore;
  return site;
}

/// `ends` is empty for a probe that stands alone.
void add_usdt_sites(CodeFile& file, PlannedFields& fields, const std::vector<const UsdtNote*>& begins,
                    const std::vector<const UsdtNote*>& ends, FunctionPlan& plan) {
  const auto compile = [&](const UsdtNote& at, const UsdtNote& begin, const UsdtNote* end) {
    if (fields.empty()) return CompiledFields();
    CompiledFields compiled =
        fields.compiler().compile_usdt(at.nop.address, begin.arguments, end != nullptr ? end->arguments : "");
    fields.adopt(compiled, plan);
    return compiled;
  };
  for (const UsdtNote* note : begins) {
    const UsdtNote* end = ends.empty() ? nullptr : ends[0];
    plan.sites.push_back(
        usdt_site(file, *note, end != nullptr ? SITE_ENTRY : SITE_MARK, compile(*note, *note, end).entry));
  }
  for (const UsdtNote* note : ends)
    plan.sites.push_back(usdt_site(file, *note, SITE_EXIT, compile(*note, *begins[0], note).exit));
}

void plan_usdt_targets(CodeFile& file, const FunctionQuery& query, PlannedFields& fields, FilePlan& out) {
  const auto is_usdt = [](const FunctionTarget& target) { return target.kind == FunctionTarget::Kind::usdt; };
  if (std::ranges::none_of(query.targets, is_usdt)) return;
  const std::vector<UsdtNote> notes = read_usdt_notes(file);
  std::map<std::string, std::vector<const UsdtNote*>> probes;
  std::vector<std::string> names;
  for (const UsdtNote& note : notes) probes[note.name].push_back(&note);
  for (const auto& probe : probes) names.push_back(probe.first);

  std::set<std::string> planned;
  for (std::uint32_t index = 0; index < query.targets.size(); ++index) {
    const FunctionTarget& target = query.targets[index];
    if (!is_usdt(target)) continue;
    const std::string ending = target.end_name.empty() ? "" : ".." + target.end_name;
    bool has_matched = false;
    for (const auto& [name, begins] : probes) {
      const std::string end_name = name.substr(0, name.find(':') + 1) + target.end_name;
      if (!function_glob_matches(target.pattern, name) || name == end_name) continue;
      has_matched = true;
      FunctionPlan plan{.name = ("usdt:" + name + ending).substr(0, max_frame_text_bytes), .target = index};
      if (!planned.insert(plan.name).second || ++out.matches > FilePlan::max_functions) continue;
      const auto end = ending.empty() ? probes.end() : probes.find(end_name);
      const auto& ends = end != probes.end() ? end->second : std::vector<const UsdtNote*>();
      if (!ending.empty() && ends.empty()) {
        plan.refusal = "the file has no probe " + end_name + " to end it";
        if (const auto near = nearest_names(end_name, names); !near.empty())
          plan.refusal += ", but has " + join_alternatives(near);
      } else if (begins[0]->is_semaphore_lost || (!ends.empty() && ends[0]->is_semaphore_lost)) {
        plan.refusal = "the semaphore that turns it on is not where the kernel can set it";
      } else {
        add_usdt_sites(file, fields, begins, ends, plan);
      }
      out.functions.push_back(std::move(plan));
    }
    if (has_matched) continue;
    for (const std::string& name : nearest_names(target.pattern, names)) out.nearest.push_back("usdt:" + name + ending);
  }
}

void plan_function_targets(CodeFile& file, const FunctionQuery& query, PlannedFields& fields, FilePlan& out) {
  NameMatcher matcher(query.targets);
  if (!matcher.has_targets()) return;
  CodeGraph graph(file);
  const FoundFunctions found = search_functions(graph, matcher);
  SitePlanner planner(graph, fields, found.debug);
  for (const FoundFunction& function : found.functions) {
    if (++out.matches <= FilePlan::max_functions) out.functions.push_back(planner.plan(function));
  }
  std::vector<std::string_view> symbols;
  for (const CodeSymbol& symbol : file.symbols()) symbols.push_back(symbol.name);
  for (std::string& name : matcher.nearest(symbols)) out.nearest.push_back(std::move(name));
}

std::string trouble_with(const CodeFile& file) {
  if (elf_kind(file.elf()) != ELF_K_ELF) return "it is not an ELF file";
  if (elf32_getehdr(file.elf()) != nullptr) return "it is a 32-bit file, and only 64-bit code can be probed";
  return "it is no program or library for this machine";
}

}  // namespace

FilePlan plan_file(const CodeFiles& files, const PlanRequest& request) {
  CodeFile file(files);
  if (file.header() == nullptr) return {.trouble = trouble_with(file)};
  FilePlan out;
  PlannedFields fields(file, request.lists_only ? std::vector<FieldQuery>() : request.query.fields);
  plan_function_targets(file, request.query, fields, out);
  plan_usdt_targets(file, request.query, fields, out);
  out.problems = fields.problems();
  out.has_symbols = file.has_own_symbols();
  for (FunctionPlan& function : out.functions) function.field_types.resize(request.query.fields.size());
  return out;
}

bool is_landing_in(const CodeFiles& files, std::uint64_t offset) {
  CodeFile file(files);
  if (file.header() == nullptr) return false;
  CodeGraph graph(file);
  for (const Elf64_Phdr& segment : file.segments()) {
    if (offset - segment.p_offset >= segment.p_filesz) continue;
    const std::uint64_t address = offset - segment.p_offset + segment.p_vaddr;
    const CodePiece* piece = graph.piece_at(address);
    const Instruction* step = piece != nullptr ? piece->at(address) : nullptr;
    if (step != nullptr && step != piece->code.data())
      return step->is_probeable && step[-1].flow == Instruction::Flow::call && !file.starts_handler(address);
  }
  return false;
}

}  // namespace waitscope
