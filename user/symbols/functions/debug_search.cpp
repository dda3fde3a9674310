#include "symbols/functions/debug_search.hpp"

#include <dwarf.h>
#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "model/stack.hpp"
#include "symbols/demangle.hpp"

namespace waitscope {
namespace {

constexpr int max_searched_die_depth = 512;
constexpr int max_origin_links = 8;

std::optional<Dwarf_Die> linked_die(Dwarf_Die die, unsigned name) {
  Dwarf_Attribute attribute;
  return dwarf_formref_die(dwarf_attr(&die, name, &attribute), &die) != nullptr ? std::optional(die) : std::nullopt;
}

Dwarf_Die last_linked_die(Dwarf_Die die, unsigned name) {
  for (int i = 0; i < max_origin_links; ++i) {
    const auto next = linked_die(die, name);
    if (!next) break;
    die = *next;
  }
  return die;
}

std::uint64_t inherited_number(Dwarf_Die die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  return dwarf_formudata(dwarf_attr_integrate(&die, name, &attribute), &number) == 0 ? number : 0;
}

std::string_view inherited_text(Dwarf_Die die, unsigned name) {
  Dwarf_Attribute attribute;
  const char* text = dwarf_formstring(dwarf_attr_integrate(&die, name, &attribute));
  return text != nullptr ? text : "";
}

std::string_view linkage_name_of(Dwarf_Die die) {
  const std::string_view name = inherited_text(die, DW_AT_linkage_name);
  return name.empty() ? inherited_text(die, DW_AT_MIPS_linkage_name) : name;
}

bool has_no_scopes(Dwarf_Die unit) {
  const int language = dwarf_srclang(&unit);
  return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 || language == DW_LANG_C11 ||
         language == DW_LANG_Go;
}

class DebugSearch {
 public:
  DebugSearch(CodeFile& file, NameMatcher& matcher, const std::set<std::uint64_t>& starts)
      : file_(file), matcher_(matcher), starts_(starts) {}

  DebugMatches run() {
    Dwarf_CU* unit = nullptr;
    Dwarf_Die top;
    std::uint8_t type = 0;
    while (dwarf_get_units(file_.dwarf(), unit, &unit, nullptr, &type, &top, nullptr) == 0) {
      // An assembler describes its functions as if they had no parameters.
      if (type != DW_UT_compile || dwarf_srclang(&top) == DW_LANG_Mips_Assembler) continue;
      skips_types_ = has_no_scopes(top);
      visit_children(top, none, 0);
    }
    for (Scope& scope : scopes_) {
      if (scope.parent == none) continue;
      SourceFunction* source = inlined_source(scope.die);
      if (source == nullptr || continues_a_call(scope, *source)) continue;
      const Scope* host = &scope;
      bool is_shared = false;
      bool is_nested = false;
      for (; host->parent != none; host = &scopes_[host->parent]) {
        is_shared |= inherited_number(host->die, DW_AT_call_line) == 0;
        is_nested |= host != &scope && inlined_source(host->die) == source;
      }
      source->copies.push_back({scope.die, host->die, is_shared, is_nested});
    }
    return std::move(found_);
  }

 private:
  static constexpr std::uint32_t none = ~0U;
  /// A function with code, or an inlined copy.
  struct Scope {
    Dwarf_Die die;
    std::uint32_t parent = none;
  };

  void visit_children(Dwarf_Die parent, std::uint32_t scope, int depth) {
    Dwarf_Die die;
    if (depth > max_searched_die_depth || dwarf_child(&parent, &die) != 0) return;
    do {
      const int tag = dwarf_tag(&die);
      if (tag == DW_TAG_subprogram) {
        // One without code may still hold a local class whose methods have some.
        const std::uint32_t body = add_body(die);
        if (body != none || (!skips_types_ && dwarf_hasattr(&die, DW_AT_declaration) == 0))
          visit_children(die, body, depth + 1);
      } else if (tag == DW_TAG_inlined_subroutine && scope != none) {
        scopes_.push_back({die, scope});
        visit_children(die, static_cast<std::uint32_t>(scopes_.size() - 1), depth + 1);
      } else if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block) {
        visit_children(die, scope, depth + 1);
      } else if (!skips_types_ &&
                 (tag == DW_TAG_namespace || tag == DW_TAG_structure_type || tag == DW_TAG_class_type ||
                  tag == DW_TAG_union_type || tag == DW_TAG_enumeration_type || tag == DW_TAG_module)) {
        visit_children(die, none, depth + 1);
      }
    } while (dwarf_siblingof(&die, &die) == 0);
  }

  /// Each unit that uses an inline function describes it, and the linker keeps the code of one.
  std::uint32_t add_body(Dwarf_Die die) {
    if (dwarf_hasattr(&die, DW_AT_low_pc) == 0 && dwarf_hasattr(&die, DW_AT_ranges) == 0) return none;
    const std::vector<CodeExtent> extents = extents_of_die(die);
    if (extents.empty() || !file_.is_code(extents[0].start) || !seen_bodies_.insert(extents[0].start).second)
      return none;
    for (const CodeExtent& extent : extents) {
      if (!starts_.contains(extent.start)) continue;
      const Dwarf_Die origin = last_linked_die(die, DW_AT_abstract_origin);
      names_with_bodies_.insert(inherited_text(origin, DW_AT_name));
      SourceFunction*& source = by_identity_[identity_of(origin)];
      if (source == nullptr) source = &found_.functions.emplace_back(SourceFunction{std::nullopt, origin});
      found_.bodies[extent.start] = {die, source};
    }
    scopes_.push_back({die});
    return static_cast<std::uint32_t>(scopes_.size() - 1);
  }

  SourceFunction* inlined_source(Dwarf_Die copy) {
    const Dwarf_Die nearest = linked_die(copy, DW_AT_abstract_origin).value_or(copy);
    const auto [entry, is_new] = by_origin_.try_emplace(nearest.addr);
    if (!is_new) return entry->second;
    const Dwarf_Die origin = last_linked_die(nearest, DW_AT_abstract_origin);
    const std::string_view linkage_name = linkage_name_of(origin);
    // In C, a linkage name is an alias.
    auto match = matcher_.match(linkage_name);
    if (!match && !linkage_name.starts_with("_Z") && !linkage_name.starts_with("_R"))
      match = matcher_.match(scoped_name(origin));
    if (!match && !names_with_bodies_.contains(inherited_text(origin, DW_AT_name))) return nullptr;
    SourceFunction*& source = by_identity_[identity_of(origin)];
    if (source == nullptr && match) source = &found_.functions.emplace_back(SourceFunction{match, origin});
    return entry->second = source;
  }

  /// GCC may inline the rest of a function back into its head, and gives that the place of the declaration. And a
  /// destructor that also frees its object inlines the one that does not.
  bool continues_a_call(const Scope& scope, const SourceFunction& source) {
    const Scope& parent = scopes_[scope.parent];
    if (inlined_source(parent.die) != &source) return false;
    if (source.is_virtual_destructor()) {
      return parent.parent == none ? linkage_name_of(parent.die).ends_with("D0Ev") : !continues_a_call(parent, source);
    }
    const std::uint64_t column = inherited_number(scope.die, DW_AT_call_column);
    return column != 0 && column == inherited_number(source.origin, DW_AT_decl_column) &&
           inherited_number(scope.die, DW_AT_call_line) == inherited_number(source.origin, DW_AT_decl_line);
  }

  std::string identity_of(Dwarf_Die origin) {
    const std::string_view linkage_name = linkage_name_of(origin);
    const std::string name =
        linkage_name.empty() ? scoped_name(origin) : demangle_with_parameters(std::string(linkage_name));
    return fmt::format("{} {} {}", name, inherited_text(origin, DW_AT_name), inherited_number(origin, DW_AT_decl_line));
  }

  /// For a function without a linkage name, as GCC leaves those that other units cannot call.
  std::string scoped_name(Dwarf_Die origin) {
    const Dwarf_Die declaration = last_linked_die(origin, DW_AT_specification);
    std::string name;
    Dwarf_Die scope = declaration;
    if (dwarf_diecu(&scope, &scope, nullptr, nullptr) != nullptr && !has_no_scopes(scope)) {
      while (const auto inner = child_holding(scope, declaration)) {
        scope = *inner;
        const std::string_view own = inherited_text(scope, DW_AT_name);
        const int tag = dwarf_tag(&scope);
        if (tag == DW_TAG_lexical_block) continue;
        name += !own.empty() ? own : tag == DW_TAG_namespace ? "(anonymous namespace)" : "{unnamed type}";
        name += "::";
      }
    }
    return (name += inherited_text(origin, DW_AT_name)).substr(0, max_frame_text_bytes);
  }

  /// Null if `die` is itself a child.
  std::optional<Dwarf_Die> child_holding(Dwarf_Die parent, Dwarf_Die die) {
    const auto [entry, is_new] = children_.try_emplace(parent.addr);
    std::vector<Dwarf_Die>& children = entry->second;
    if (Dwarf_Die child; is_new && dwarf_child(&parent, &child) == 0) {
      do {
        if (dwarf_haschildren(&child) > 0 || dwarf_tag(&child) == DW_TAG_subprogram) children.push_back(child);
      } while (dwarf_siblingof(&child, &child) == 0);
    }
    const auto after = std::ranges::upper_bound(children, die.addr, {}, &Dwarf_Die::addr);
    return after != children.begin() && after[-1].addr != die.addr ? std::optional(after[-1]) : std::nullopt;
  }

  CodeFile& file_;
  NameMatcher& matcher_;
  const std::set<std::uint64_t>& starts_;
  bool skips_types_ = false;
  std::vector<Scope> scopes_;
  std::unordered_set<std::uint64_t> seen_bodies_;
  std::unordered_set<std::string_view> names_with_bodies_;
  std::unordered_map<std::string, SourceFunction*> by_identity_;
  std::unordered_map<const void*, SourceFunction*> by_origin_;
  std::unordered_map<const void*, std::vector<Dwarf_Die>> children_;
  DebugMatches found_;
};

const void* innermost_copy_at(Dwarf_Die scope, std::uint64_t address) {
  const void* innermost = scope.addr;
  for (int end = dwarf_child(&scope, &scope); end == 0;) {
    const bool holds = dwarf_haspc(&scope, address) > 0;
    if (holds && dwarf_tag(&scope) == DW_TAG_inlined_subroutine) innermost = scope.addr;
    end = holds ? dwarf_child(&scope, &scope) : dwarf_siblingof(&scope, &scope);
  }
  return innermost;
}

std::optional<Dwarf_Die> child_die_named(Dwarf_Die parent, int tag, std::string_view name) {
  Dwarf_Die die;
  for (int end = dwarf_child(&parent, &die); end == 0; end = dwarf_siblingof(&die, &die)) {
    if (dwarf_tag(&die) == tag && inherited_text(die, DW_AT_name) == name) return die;
  }
  return {};
}

}  // namespace

DebugMatches search_debug_information(CodeFile& file, NameMatcher& matcher, const std::set<std::uint64_t>& starts) {
  return file.dwarf() != nullptr ? DebugSearch(file, matcher, starts).run() : DebugMatches();
}

std::vector<CodeExtent> extents_of_die(Dwarf_Die die) {
  std::vector<CodeExtent> extents;
  Dwarf_Addr base = 0;
  CodeExtent extent;
  for (std::ptrdiff_t at = 0; (at = dwarf_ranges(&die, at, &base, &extent.start, &extent.end)) > 0;) {
    if (extent.end > extent.start) extents.push_back(extent);
  }
  return extents;
}

bool have_one_source(Dwarf_Die copy, std::uint64_t first, std::uint64_t second) {
  Dwarf_Die unit;
  if (dwarf_diecu(&copy, &unit, nullptr, nullptr) == nullptr) return true;
  const auto place_of = [&](std::uint64_t address) {
    std::pair<int, int> place;
    if (Dwarf_Line* row = dwarf_getsrc_die(&unit, address)) {
      dwarf_lineno(row, &place.first);
      dwarf_linecol(row, &place.second);
    }
    return place;
  };
  return innermost_copy_at(copy, first) == innermost_copy_at(copy, second) && place_of(first) == place_of(second);
}

std::vector<std::uint64_t> entry_marks_near(Dwarf_Die copy) {
  constexpr std::uint64_t margin_bytes = 32;
  std::vector<std::uint64_t> marks;
  Dwarf_Die unit;
  Dwarf_Lines* rows = nullptr;
  std::size_t count = 0;
  if (dwarf_getsrclines(dwarf_diecu(&copy, &unit, nullptr, nullptr), &rows, &count) != 0) return marks;
  const auto address_of = [&](std::size_t row) {
    Dwarf_Addr address = 0;
    dwarf_lineaddr(dwarf_onesrcline(rows, row), &address);
    return address;
  };
  const std::pair declared(inherited_number(copy, DW_AT_decl_line), inherited_number(copy, DW_AT_decl_column));
  for (const CodeExtent& extent : extents_of_die(copy)) {
    std::size_t row = 0;
    for (std::size_t high = count; high - row > 1;) {
      const std::size_t middle = (row + high) / 2;
      (address_of(middle) + margin_bytes < extent.start ? row : high) = middle;
    }
    for (; row < count && address_of(row) < extent.end; ++row) {
      Dwarf_Line* line = dwarf_onesrcline(rows, row);
      int number = 0;
      int column = 0;
      bool is_statement = false;
      dwarf_lineno(line, &number);
      dwarf_linecol(line, &column);
      dwarf_linebeginstatement(line, &is_statement);
      if (is_statement && std::cmp_equal(number, declared.first) && std::cmp_equal(column, declared.second))
        marks.push_back(address_of(row));
    }
  }
  return marks;
}

bool SourceFunction::is_virtual_destructor() const {
  return inherited_text(origin, DW_AT_name).starts_with('~') && inherited_number(origin, DW_AT_virtuality) != 0;
}

std::uint32_t go_turn_offset(Dwarf* dwarf) {
  Dwarf_CU* unit = nullptr;
  for (Dwarf_Die top; dwarf_get_units(dwarf, unit, &unit, nullptr, nullptr, &top, nullptr) == 0;) {
    if (dwarf_srclang(&top) != DW_LANG_Go) continue;
    const auto goroutine = child_die_named(top, DW_TAG_structure_type, "runtime.g");
    if (!goroutine) continue;
    const auto turn = child_die_named(*goroutine, DW_TAG_member, "trackingSeq");
    return turn ? static_cast<std::uint32_t>(inherited_number(*turn, DW_AT_data_member_location)) : 0;
  }
  return 0;
}

}  // namespace waitscope
