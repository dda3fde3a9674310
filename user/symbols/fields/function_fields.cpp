#include "symbols/fields/function_fields.hpp"

#include <dwarf.h>
#include <elf.h>
#include <fmt/format.h>

#include <unordered_map>

#include "base/error.hpp"
#include "base/nearest.hpp"
#include "symbols/fields/call_roots.hpp"
#include "symbols/fields/global_variables.hpp"
#include "symbols/fields/usdt_arguments.hpp"

namespace waitscope {
namespace {

constexpr std::uint32_t max_plain_words = 32;
constexpr std::uint8_t x86_stack_register = 7;
constexpr std::uint8_t arm64_stack_register = 31;

/// Of the range that holds the function's entry. GCC lists that before the one of a cold part.
std::uint64_t first_address_of(Dwarf_Die function) {
  Dwarf_Addr start = 0;
  Dwarf_Addr unused = 0;
  if (dwarf_entrypc(&function, &start) != 0) dwarf_ranges(&function, 0, &unused, &start, &unused);
  return start;
}

Error no_debug_information_error(const FieldPath& path) {
  return {fmt::format("there is no debug information to find '{}' in", path.root),
          "build with -g, or Go without -ldflags=-w, or install the debug package; arg0, arg1 and so on, and retval, "
          "work without"};
}

}  // namespace

class FunctionFields::State {
 public:
  State(Dwarf* dwarf, std::uint16_t machine, std::vector<FieldQuery> fields, Elf* code)
      : is_arm64_(machine == EM_AARCH64),
        fields_(std::move(fields)),
        catalog_(dwarf),
        linked_(code != nullptr ? code : dwarf_getelf(dwarf), dwarf_getelf(dwarf)) {}

  std::uint64_t readable_from(Dwarf_Die die, std::uint64_t start) {
    if (fields_.empty() || traits_of(die).is_optimized) return start;
    const CompiledFields at_start = compile({.function = die,
                                             .address = start,
                                             .frame_register = is_arm64_ ? arm64_stack_register : x86_stack_register,
                                             .frame_offset = is_arm64_ ? 0 : 8});
    const bool must_wait = std::ranges::any_of(
        at_start.entry, [](const field_step& step) { return step.op == STEP_FAIL && step.size != FIELD_NOT_HERE; });
    return must_wait ? DwarfFunction(types_, die, traits_of(die)).prologue_end(start) : start;
  }

  CompiledFields compile(const FieldPlace& place) {
    if (fields_.empty()) return {};
    LocationSite site{.address = place.address,
                      .host = place.host ? place.host : place.function,
                      .frame = register_step(place.frame_register, place.frame_offset),
                      .is_arm64 = is_arm64_};
    const std::optional<DwarfFunction> function = place.function ? described(*place.function) : std::nullopt;
    if (!function) {
      return compile_fields(types_, fields_,
                            [&](const FieldPath& path, bool) { return untyped_root(path, place, site); });
    }
    const std::uint64_t first = first_address_of(function->die);
    site.is_entry = !place.host && place.address == first;
    if (place.host && place.address == first) site.view = die_constant(function->die, DW_AT_GNU_entry_view);
    const CallRoots roots(types_, linked_, *function, site, place.host ? std::nullopt : std::optional(first));
    return compile_fields(types_, fields_, [&](const FieldPath& path, bool at_exit) {
      return typed_root(path, at_exit, *function, roots, site);
    });
  }

  CompiledFields compile_usdt(std::uint64_t address, std::string_view arguments, std::string_view end_arguments) {
    return compile_fields(types_, fields_, [&](const FieldPath& path, bool at_exit) {
      const std::vector<FieldRoot> roots = at_exit ? read_usdt_arguments(end_arguments, is_arm64_, {}, linked_)
                                                   : read_usdt_arguments(arguments, is_arm64_, address, linked_);
      const std::string_view probe = at_exit ? "the end probe" : "the probe";
      if (const std::optional<std::uint32_t> position = path.argument(); position && *position < roots.size()) {
        FieldRoot root = roots[*position];
        if (at_exit) root.life = FieldRoot::Life::result;
        return root;
      }
      if (!path.argument() && !path.result()) {
        if (std::optional<FieldRoot> global = globals_.find(path, {}, {address}, false)) return *global;
      }
      throw Error(fmt::format("{} has no '{}'", probe, path.root),
                  parameters_hint({}, std::vector<TypeMember>(roots.size())));
    });
  }

  std::string signature(Dwarf_Die die, std::string_view name) {
    const std::optional<DwarfFunction> function = described(die);
    return function ? function->signature(types_, std::string(name)) : "";
  }

 private:
  const UnitTraits& traits_of(Dwarf_Die die) {
    const auto [known, is_new] = traits_.try_emplace(die.cu);
    if (is_new) known->second = read_unit_traits(die_unit(die));
    return known->second;
  }

  /// Null if the debug information has only its name and its lines.
  std::optional<DwarfFunction> described(Dwarf_Die die) {
    DwarfFunction function(types_, die, traits_of(die));
    if (function.parameters.empty() && function.results.empty() && !function.traits.has_types) return std::nullopt;
    return function;
  }

  FieldRoot untyped_root(const FieldPath& path, const FieldPlace& place, const LocationSite& site) {
    const std::optional<std::uint32_t> position = path.argument() ? path.argument() : path.result();
    if (!position) {
      if (std::optional<FieldRoot> global = globals_.find(path, {}, site, place.is_go)) return *global;
      throw no_debug_information_error(path);
    }
    const TypeRef word = TypeView::integer(8, true);
    if (!path.moves.empty())
      throw no_debug_information_error(
          {path.moves.front().member.empty() ? "*" + path.root : path.moves.front().member});
    if (place.host) return {word, missing_value(FIELD_OPTIMIZED_OUT)};
    const CallConvention convention{place.is_go ? CallConvention::Kind::go : CallConvention::Kind::c, is_arm64_,
                                    site.frame};
    const std::vector<TypeMember> words(max_plain_words, {.type = word});
    // Those of Go's results that are on the stack come after arguments of unknown size.
    const CallLayout layout = lay_out_call(types_, convention, words, {place.is_go ? 8U : 1U, {.type = word}});
    if (path.argument() && *position < layout.arguments.size()) return {word, layout.arguments[*position]};
    if (path.result() && *position < layout.results.size()) return layout.results[*position];
    throw no_debug_information_error(path);
  }

  FieldRoot typed_root(const FieldPath& path, bool at_exit, const DwarfFunction& function, const CallRoots& roots,
                       const LocationSite& site) {
    const std::string name = catalog_.scope_of(function.die) + std::string(die_text(function.die, DW_AT_name));
    if (const std::optional<std::uint32_t> position = path.result()) {
      if (*position < function.results.size()) return roots.result(*position);
      // An inlined copy of Go's does not list its results.
      if (site.host->addr != function.die.addr) return {TypeView::integer(8, true), {}, FieldRoot::Life::result};
      if (function.results.empty()) throw Error(name + " returns nothing", "leave out " + path.root);
      throw Error(fmt::format("{} has no {}", name, path.root),
                  fmt::format("its last result is retval{}", function.results.size() - 1));
    }
    if (const std::optional<std::size_t> index = find_parameter(function.parameters, path))
      return roots.argument(*index);
    const auto result = std::ranges::find(function.results, path.root, &TypeMember::name);
    if (result != function.results.end()) {
      if (!at_exit) throw Error(fmt::format("'{}' is a result of {}", path.root, name), "add @exit");
      return roots.result(static_cast<std::size_t>(result - function.results.begin()));
    }
    if (!path.argument()) {
      const bool is_method = !function.parameters.empty() && function.parameters.front().name == "this";
      if (is_method && !types_.find_member(types_.bare(function.parameters.front().type).target, path.root).empty()) {
        FieldRoot root = roots.argument(0);
        root.is_this = true;
        return root;
      }
      const bool is_go = function.traits.language == UnitTraits::Language::go;
      if (std::optional<FieldRoot> global = globals_.find(path, function.die, site, is_go)) return *global;
    }
    throw Error(fmt::format("{} has no argument '{}'{}", name, path.root,
                            path.argument() ? "" : ", and sees no variable of that name"),
                unknown_name_hint(path, function));
  }

  std::string unknown_name_hint(const FieldPath& path, const DwarfFunction& function) {
    if (path.argument()) return parameters_hint({}, function.parameters);
    std::string hint = parameters_hint(path.root, function.parameters);
    if (hint.ends_with('?')) return hint;
    // What comes before Go's first dot may be a package.
    const bool has_package = function.traits.language == UnitTraits::Language::go && !path.moves.empty() &&
                             die_text(function.die, DW_AT_name).starts_with(path.root + ".");
    const std::vector<std::string>& nearest = globals_.nearest(has_package ? path.moves.front().member : path.root);
    return nearest.empty() ? hint : fmt::format("{}; or did you mean {}?", hint, join_alternatives(nearest));
  }

  bool is_arm64_;
  std::vector<FieldQuery> fields_;
  DwarfCatalog catalog_;
  DwarfTypes types_{catalog_};
  LinkedFacts linked_;
  GlobalVariables globals_{catalog_, types_, linked_};
  std::unordered_map<const Dwarf_CU*, UnitTraits> traits_;
};

FunctionFields::FunctionFields(Dwarf* dwarf, std::uint16_t machine, std::vector<FieldQuery> fields, Elf* code)
    : state_(std::make_unique<State>(dwarf, machine, std::move(fields), code)) {}

FunctionFields::~FunctionFields() = default;

std::uint64_t FunctionFields::readable_from(Dwarf_Die function, std::uint64_t start) {
  return state_->readable_from(function, start);
}

CompiledFields FunctionFields::compile(const FieldPlace& place) { return state_->compile(place); }

CompiledFields FunctionFields::compile_usdt(std::uint64_t address, std::string_view arguments,
                                            std::string_view end_arguments) {
  return state_->compile_usdt(address, arguments, end_arguments);
}

std::string FunctionFields::signature(Dwarf_Die function, std::string_view name) {
  return state_->signature(function, name);
}

}  // namespace waitscope
