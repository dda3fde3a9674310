#include "symbols/fields/global_variables.hpp"

#include <dwarf.h>
#include <fmt/format.h>

#include <tuple>

#include "base/error.hpp"
#include "base/nearest.hpp"

namespace waitscope {
namespace {

constexpr int max_block_depth = 32;

std::string_view last_name_part(std::string_view name) { return name.substr(name.find_last_of(":.") + 1); }

void find_local_variables(Dwarf_Die block, std::string_view name, int depth, std::vector<Dwarf_Die>& found) {
  for (Dwarf_Die& member : die_members(block)) {
    const int tag = dwarf_tag(&member);
    if (tag == DW_TAG_lexical_block && depth < max_block_depth) find_local_variables(member, name, depth + 1, found);
    if (tag == DW_TAG_variable && die_text(member, DW_AT_name) == name && !die_constant(member, DW_AT_external)) {
      found.push_back(member);
    }
  }
}

/// Null unless it has a fixed address, which this gives relative to the site.
std::optional<std::int64_t> fixed_place_of(const DwarfLocation& location) {
  if (location.is_list) return std::nullopt;
  for (const ValuePiece& piece : location.pieces) {
    if (piece.steps.front().op == STEP_ADDRESS) return piece.steps.front().operand;
  }
  return std::nullopt;
}

bool is_in_unit_of(Dwarf_Die variable, Dwarf_Die function) {
  // With LTO only the origins are in the units of the sources. dwz moves what several of those share.
  Dwarf_Die unit = die_unit(die_source(variable));
  return unit.cu == function.cu || unit.cu == die_source(function).cu ||
         (dwarf_tag(&unit) == DW_TAG_partial_unit && (variable.cu == unit.cu || variable.cu == function.cu));
}

/// `place` and `shop::place` both end with `place`, and so do Go's `main.place` and `example.com/shop.place`.
std::optional<std::string_view> scope_before(std::string_view whole, std::string_view ending) {
  if (!whole.ends_with(ending)) return std::nullopt;
  whole.remove_suffix(ending.size());
  return whole.empty() || whole.ends_with("::") || whole.ends_with('.') || whole.ends_with('/') ? std::optional(whole)
                                                                                                : std::nullopt;
}

}  // namespace

std::string GlobalVariables::whole_name(Dwarf_Die variable) {
  return catalog_.scope_of(variable) + std::string(die_text(variable, DW_AT_name));
}

FieldRoot GlobalVariables::root_of(Dwarf_Die variable, const LocationSite& site) {
  FieldRoot root{types_.type_of(variable), locate_variable(variable, {site.address}).pieces, FieldRoot::Life::lasting};
  if (root.pieces.size() == 1 && root.pieces.front().in_memory) {
    FieldSteps& steps = root.pieces.front().steps;
    if (const auto slot = linked_.slot_for(site.address + static_cast<std::uint64_t>(steps.front().operand))) {
      steps = {make_step(STEP_ADDRESS, *slot - site.address), make_step(STEP_LOAD, 0, 8)};
    }
  }
  return root;
}

std::optional<Dwarf_Die> GlobalVariables::choose(const std::string& typed, std::optional<Dwarf_Die> function,
                                                 const LocationSite& site, bool is_go) {
  const auto candidates = catalog_.variables().find(last_name_part(typed));
  if (candidates == catalog_.variables().end()) return std::nullopt;
  const bool is_absolute = typed.starts_with("::");
  const bool is_bare = last_name_part(typed).size() == typed.size();
  const std::string caller = function ? whole_name(*function) : "";

  // The innermost scope wins, then the function's own unit.
  std::tuple<std::size_t, bool, bool> best_rank;
  std::optional<Dwarf_Die> best;
  std::optional<std::int64_t> best_place;
  bool is_ambiguous = false;
  for (Dwarf_Die variable : candidates->second) {
    const std::string whole = whole_name(variable);
    const std::optional<std::string_view> scope =
        scope_before(whole, std::string_view(typed).substr(is_absolute ? 2 : 0));
    if (!scope || (is_absolute && !scope->empty())) continue;
    const bool is_in_scope = caller.starts_with(*scope);
    const bool is_in_unit = function && is_in_unit_of(variable, *function);
    // A pattern's functions that lack an argument must not get some stranger of its name instead.
    const bool is_visible = is_in_scope && (is_in_unit || is_go || die_constant(variable, DW_AT_external));
    if (is_bare && function && !is_visible) continue;
    const DwarfLocation location = locate_variable(variable, {site.address});
    const std::tuple rank(is_in_scope ? scope->size() + 1 : 0, is_in_unit && !die_constant(variable, DW_AT_external),
                          !location.pieces.empty() && find_failing_step(location.pieces.front().steps) == nullptr);
    if (!best || rank > best_rank) {
      std::tie(best, best_rank, best_place, is_ambiguous) = std::tuple(variable, rank, fixed_place_of(location), false);
    } else if (rank == best_rank) {
      is_ambiguous |= fixed_place_of(location) != best_place ||
                      die_constant(variable, DW_AT_const_value) != die_constant(*best, DW_AT_const_value);
    }
  }
  if (is_ambiguous) {
    throw Error(fmt::format("several variables are named '{}'", typed),
                "give its whole name, or read it in a function of its own source file");
  }
  return best;
}

std::optional<FieldRoot> GlobalVariables::find(const FieldPath& path, std::optional<Dwarf_Die> function,
                                               const LocationSite& site, bool is_go) {
  if (function) {
    std::vector<Dwarf_Die> locals;
    find_local_variables(*function, path.root, 0, locals);
    if (die_source(*function).addr != function->addr) find_local_variables(die_source(*function), path.root, 0, locals);
    for (const Dwarf_Die& local : locals) {
      const DwarfLocation location = locate_variable(local, {site.address});
      if (fixed_place_of(location) && location.pieces.front().in_memory) return root_of(local, site);
    }
    if (!locals.empty()) {
      throw Error(fmt::format("'{}' is a local variable, and has no value at the function's entry or exit", path.root),
                  "read an argument, retval, or a global or static variable");
    }
  }
  // In Go, any of the first dots may be the one after the package.
  std::vector<std::string> names{path.root};
  for (const FieldMove& move : path.moves) {
    if (!is_go || move.kind != FieldMove::Kind::member) break;
    names.push_back(names.back() + "." + move.member);
  }
  for (; !names.empty(); names.pop_back()) {
    if (const std::optional<Dwarf_Die> variable = choose(names.back(), function, site, is_go)) {
      FieldRoot root = root_of(*variable, site);
      root.moves_in_name = names.size() - 1;
      return root;
    }
  }
  return std::nullopt;
}

const std::vector<std::string>& GlobalVariables::nearest(const std::string& typed) {
  const auto [known, is_new] = nearest_.try_emplace(typed);
  if (!is_new) return known->second;
  std::vector<std::string> names;
  for (const auto& [name, variables] : catalog_.variables()) names.emplace_back(name);
  std::ranges::sort(names);
  for (const std::string& name : nearest_names(last_name_part(typed), names)) {
    const std::string whole = whole_name(catalog_.variables().at(name).front());
    known->second.push_back(whole == typed ? "::" + whole : whole);
  }
  return known->second;
}

}  // namespace waitscope
