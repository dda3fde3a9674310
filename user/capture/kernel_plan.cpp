#include "capture/kernel_plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <unordered_map>

#include "base/error.hpp"
#include "base/nearest.hpp"
#include "capture/kernel_types.hpp"
#include "symbols/fields/field_compiler.hpp"

namespace waitscope {
namespace {

constexpr std::string_view kernel_name_prefix = "kernel:";
// What a trampoline hands its programs.
constexpr std::uint64_t max_kernel_words = 12;
constexpr std::uint64_t max_kernel_argument_bytes = 16;

/// A TypeRef is an id in the BTF.
class BtfTypeView : public TypeView {
 public:
  explicit BtfTypeView(const btf* types) : types_(types) {}

 private:
  std::string text(std::uint32_t offset) const { return btf__name_by_offset(types_, offset); }

  void load_members(const btf_type* type, DataType& data) const {
    for (std::uint32_t i = 0; i < btf_vlen(type); ++i) {
      const btf_member& member = btf_members(type)[i];
      data.members.push_back({.name = text(member.name_off),
                              .type = member.type,
                              .bit_offset = btf_member_bit_offset(type, i),
                              .bits = btf_member_bitfield_size(type, i),
                              .is_open = member.name_off == 0});
    }
  }

  void load_enumerators(const btf_type* type, DataType& data) const {
    // BTF from before Linux 6.0 does not give the sign, and C's enumerators are of type int.
    data.is_signed = btf_kflag(type) || type->size == sizeof(int);
    for (std::uint32_t i = 0; i < btf_vlen(type); ++i) {
      if (btf_is_enum64(type)) {
        data.add_enumerator(text(btf_enum64(type)[i].name_off), btf_enum64_value(&btf_enum64(type)[i]));
      } else {
        data.add_enumerator(text(btf_enum(type)[i].name_off), static_cast<std::uint64_t>(btf_enum(type)[i].val));
      }
    }
  }

  DataType load(TypeRef id) override {
    using Kind = DataType::Kind;
    const btf_type* type = btf__type_by_id(types_, id);
    if (type == nullptr) return {};
    DataType data{.name = text(type->name_off), .bytes = type->size};
    const auto around = [&](Kind kind, std::string name) {
      return DataType{.kind = kind, .name = std::move(name), .bytes = sizeof(void*), .target = type->type};
    };
    switch (btf_kind(type)) {
      case BTF_KIND_INT:
        data.kind = (btf_int_encoding(type) & BTF_INT_BOOL) != 0 ? Kind::boolean : Kind::integer;
        data.is_signed = (btf_int_encoding(type) & BTF_INT_SIGNED) != 0;
        return data;
      case BTF_KIND_FLOAT:
        data.kind = Kind::real;
        return data;
      case BTF_KIND_PTR:
        return around(Kind::pointer, "");
      case BTF_KIND_TYPEDEF:
        return around(Kind::alias, data.name);
      case BTF_KIND_CONST:
        return around(Kind::qualifier, "const");
      case BTF_KIND_VOLATILE:
        return around(Kind::qualifier, "volatile");
      case BTF_KIND_RESTRICT:
      case BTF_KIND_TYPE_TAG:
        return around(Kind::qualifier, "");
      case BTF_KIND_ARRAY:
        return {.kind = Kind::array, .target = btf_array(type)->type, .count = btf_array(type)->nelems};
      case BTF_KIND_FWD:
        return {.kind = Kind::record,
                .name = data.name,
                .keyword = btf_kflag(type) ? "union" : "struct",
                .is_only_declared = true};
      case BTF_KIND_STRUCT:
      case BTF_KIND_UNION:
        data.kind = Kind::record;
        data.keyword = btf_is_union(type) ? "union" : "struct";
        load_members(type, data);
        return data;
      case BTF_KIND_ENUM:
      case BTF_KIND_ENUM64:
        data.kind = Kind::enumeration;
        data.keyword = "enum";
        load_enumerators(type, data);
        return data;
      case BTF_KIND_FUNC_PROTO:
        data = around(Kind::function, "");
        for (const btf_param& parameter : std::span(btf_params(type), btf_vlen(type))) {
          data.is_variadic = parameter.type == 0;
          if (!data.is_variadic) data.members.push_back({text(parameter.name_off), parameter.type});
        }
        return data;
      default:
        return data;
    }
  }

  TypeRef definition_of(const DataType& declared) override {
    const auto [known, is_new] = definitions_.try_emplace(declared.name);
    int count = 0;
    for (std::uint32_t id = 1; is_new && id < btf__type_cnt(types_); ++id) {
      const btf_type* type = btf__type_by_id(types_, id);
      if (btf_is_composite(type) && declared.name == btf__name_by_offset(types_, type->name_off)) {
        known->second = ++count == 1 ? id : 0;
      }
    }
    return known->second;
  }

  const btf* types_;
  std::unordered_map<std::string, TypeRef> definitions_;
};

std::uint64_t kernel_words_of(TypeView& types, TypeRef type) { return (types.size_of(type) + 7) / 8; }

/// Empty if a trampoline can be put on it.
std::string trampoline_refusal(TypeView& types, const DataType& function) {
  if (function.is_variadic) return "it takes a variable number of arguments, which the kernel's probes cannot pass on";
  if (types.bare(function.target).kind == DataType::Kind::record) {
    return "it returns a struct, which the kernel's probes cannot pass on";
  }
  std::uint64_t words = 0;
  for (const TypeMember& parameter : function.members) {
    const std::uint64_t bytes = types.size_of(parameter.type);
    if (bytes == 0 || bytes > max_kernel_argument_bytes) {
      return fmt::format("its argument {} has {} bytes, and the kernel's probes pass on from 1 to {}", parameter.name,
                         bytes, max_kernel_argument_bytes);
    }
    words += kernel_words_of(types, parameter.type);
  }
  if (words <= max_kernel_words) return {};
  return fmt::format("it has {} words of arguments, and the kernel's probes pass on at most {}", words,
                     max_kernel_words);
}

FieldRoot kernel_root(TypeView& types, const std::string& name, const DataType& function, const FieldPath& path) {
  if (path.result() == 0U) {
    if (function.target == 0) throw Error(name + " returns nothing", "leave out retval");
    return {function.target, value_in_register(KERNEL_RESULT), FieldRoot::Life::result};
  }
  const std::optional<std::size_t> index = find_parameter(function.members, path);
  if (!index) {
    throw Error(fmt::format("{} has no argument '{}', and the kernel's variables cannot be read", name, path.root),
                parameters_hint(path.argument() ? "" : path.root, function.members));
  }
  std::uint64_t first = 0;
  for (std::size_t i = 0; i < *index; ++i) first += kernel_words_of(types, function.members[i].type);
  FieldRoot root{function.members[*index].type};
  for (std::uint64_t word = 0; word < kernel_words_of(types, root.type); ++word) {
    root.pieces.push_back({.steps = {register_step(first + word)}, .offset = 8 * word, .bytes = 8});
  }
  return root;
}

class KernelPlanner {
 public:
  KernelPlanner(const btf* types, const FunctionQuery& query)
      : btf_(types), types_(types), query_(query), has_field_(query.fields.size()), has_match_(query.targets.size()) {}

  FilePlan plan() && {
    std::vector<std::string> names;
    for (std::uint32_t id = 1; id < btf__type_cnt(btf_); ++id) {
      const btf_type* type = btf__type_by_id(btf_, id);
      if (!btf_is_func(type)) continue;
      names.emplace_back(btf__name_by_offset(btf_, type->name_off));
      consider(std::string(kernel_name_prefix) + names.back(), id, type->type);
    }
    std::erase_if(plan_.problems, [&](const FieldProblem& problem) { return has_field_[problem.field]; });
    for (std::size_t i = 0; i < query_.targets.size(); ++i) {
      if (has_match_[i] || query_.targets[i].kind != FunctionTarget::Kind::kernel) continue;
      for (const std::string& name : nearest_names(query_.targets[i].pattern, names)) {
        plan_.nearest.push_back(std::string(kernel_name_prefix) + name);
      }
    }
    std::ranges::sort(plan_.functions, {}, &FunctionPlan::name);
    return std::move(plan_);
  }

 private:
  void consider(const std::string& name, std::uint32_t id, TypeRef prototype) {
    std::optional<std::uint32_t> target;
    for (std::uint32_t i = 0; i < query_.targets.size(); ++i) {
      if (!names_function(query_.targets[i], name)) continue;
      has_match_[i] = true;
      if (!target) target = i;
    }
    if (!target) return;
    // The kernel goes from an id to the code by its name.
    const auto [known, is_new] = planned_.try_emplace(name, plan_.matches);
    if (!is_new && known->second < plan_.functions.size()) {
      plan_.functions[known->second].refusal =
          "the kernel has several functions of this name, and cannot tell them apart";
      plan_.functions[known->second].sites.clear();
    }
    if (!is_new || ++plan_.matches > FilePlan::max_functions) return;

    const DataType& function = types_.at(prototype);
    FunctionPlan& plan = plan_.functions.emplace_back();
    plan = {.name = name,
            .signature = types_.c_signature(function, name.substr(kernel_name_prefix.size())),
            .target = *target,
            .refusal = trampoline_refusal(types_, function)};
    if (plan.refusal.empty()) add_sites(plan, id, function);
  }

  void add_sites(FunctionPlan& plan, std::uint32_t id, const DataType& function) {
    CompiledFields fields = compile_fields(types_, query_.fields, [&](const FieldPath& path, bool /*at_exit*/) {
      return kernel_root(types_, plan.name, function, path);
    });
    plan.sites = {{.offset = id, .role = SITE_ENTRY, .steps = std::move(fields.entry)},
                  {.offset = id, .role = SITE_EXIT, .steps = std::move(fields.exit)}};
    plan.field_types = std::move(fields.types);
    for (std::uint32_t field = 0; field < has_field_.size(); ++field) {
      const auto problem = std::ranges::find(fields.problems, field, &FieldProblem::field);
      if (problem == fields.problems.end()) {
        has_field_[field] = true;
      } else if (std::ranges::count(plan_.problems, field, &FieldProblem::field) == 0) {
        plan_.problems.push_back(*problem);
      }
    }
  }

  const btf* btf_;
  BtfTypeView types_;
  const FunctionQuery& query_;
  std::vector<bool> has_field_;
  std::vector<bool> has_match_;
  std::unordered_map<std::string, std::size_t> planned_;
  FilePlan plan_{.has_symbols = true};
};

}  // namespace

FilePlan plan_kernel_functions(const FunctionQuery& query) {
  if (std::ranges::count(query.targets, FunctionTarget::Kind::kernel, &FunctionTarget::kind) == 0) return {};
  const KernelTypes types = load_kernel_types();
  if (!types) return {.trouble = "the kernel's BTF cannot be read"};
  return KernelPlanner(types.get(), query).plan();
}

}  // namespace waitscope
