#include "symbols/fields/type_view.hpp"

#include <algorithm>

namespace waitscope {
namespace {

constexpr TypeRef made_up_type = 1U << 31;
constexpr TypeRef made_up_sign = 1U << 30;
constexpr TypeRef made_up_real = 1U << 29;
constexpr std::size_t max_type_members = 1 << 14;

}  // namespace

void DataType::add_enumerator(const std::string& label, std::uint64_t bits) {
  if (bytes > 0 && bytes < 8) {
    const std::uint64_t spare = 64 - 8 * bytes;
    bits <<= spare;
    bits = is_signed ? static_cast<std::uint64_t>(static_cast<std::int64_t>(bits) >> spare) : bits >> spare;
  }
  enumerators.emplace(bits, label);
  enumerator_values.emplace(label, bits);
}

TypeRef TypeView::integer(std::uint64_t bytes, bool is_signed) {
  return made_up_type | (is_signed ? made_up_sign : 0) | static_cast<std::uint8_t>(bytes);
}

TypeRef TypeView::real(std::uint64_t bytes) { return integer(bytes, false) | made_up_real; }

const DataType& TypeView::at(TypeRef type) {
  if (const auto known = loaded_.find(type); known != loaded_.end()) return known->second;
  DataType data{.name = "void"};
  if ((type & made_up_type) != 0) {
    data = {.kind = (type & made_up_real) != 0 ? DataType::Kind::real : DataType::Kind::integer,
            .name = "plain number",
            .bytes = type & 0xff,
            .is_signed = (type & made_up_sign) != 0};
  } else if (type != 0) {
    data = load(type);
  }
  return loaded_.emplace(type, std::move(data)).first->second;
}

const DataType& TypeView::bare(TypeRef type) {
  for (int depth = 0; depth < max_depth; ++depth) {
    const DataType& data = at(type);
    if (data.kind != DataType::Kind::alias && data.kind != DataType::Kind::qualifier) return data;
    type = data.target;
  }
  return at(0);
}

const DataType& TypeView::whole(TypeRef type) {
  const DataType& data = bare(type);
  const TypeRef definition = data.is_only_declared ? definition_of(data) : 0;
  return definition != 0 ? at(definition) : data;
}

std::uint64_t TypeView::size_of(TypeRef type) {
  std::uint64_t count = 1;
  for (int depth = 0; depth < max_depth && bare(type).kind == DataType::Kind::array; ++depth) {
    count *= bare(type).count;
    type = bare(type).target;
  }
  return count * whole(type).bytes;
}

void TypeView::add_leaves(const TypeMember& member, int depth, std::vector<TypeMember>& found) {
  const DataType& data = whole(member.type);
  if (data.kind != DataType::Kind::record || data.is_only_declared || member.is_virtual || depth == max_depth) {
    found.push_back(member);
    return;
  }
  for (TypeMember inner : data.members) {
    inner.bit_offset += member.bit_offset;
    if (found.size() < max_type_members) add_leaves(inner, depth + 1, found);
  }
}

std::vector<TypeMember> TypeView::leaves(TypeRef type) {
  std::vector<TypeMember> found;
  add_leaves({.type = type}, 0, found);
  return found;
}

std::vector<std::vector<TypeMember>> TypeView::member_levels(TypeRef record) {
  std::vector<std::vector<TypeMember>> levels{whole(record).members};
  while (!levels.back().empty() && levels.size() < max_depth) {
    std::vector<TypeMember> next;
    for (const TypeMember& outer : levels.back()) {
      if (!outer.is_open || next.size() > max_type_members) continue;
      for (TypeMember inner : whole(outer.type).members) {
        inner.bit_offset += outer.bit_offset;
        inner.is_virtual |= outer.is_virtual;
        next.push_back(std::move(inner));
      }
    }
    levels.push_back(std::move(next));
  }
  return levels;
}

std::vector<TypeMember> TypeView::find_member(TypeRef record, std::string_view name) {
  const auto named = [&](std::vector<TypeMember> members) {
    std::erase_if(members, [&](const TypeMember& member) { return member.name != name; });
    return members;
  };
  // A base class may have to be looked for in the whole file.
  if (std::vector<TypeMember> own = named(whole(record).members); !own.empty()) return own;
  for (const std::vector<TypeMember>& level : member_levels(record)) {
    if (std::vector<TypeMember> found = named(level); !found.empty()) return found;
  }
  return {};
}

std::vector<std::string> TypeView::member_names(TypeRef record) {
  std::vector<std::string> names;
  for (const std::vector<TypeMember>& level : member_levels(record)) {
    for (const TypeMember& member : level) {
      if (!member.is_open && !member.name.empty() && !member.name.starts_with("_vptr")) names.push_back(member.name);
    }
  }
  return names;
}

std::string TypeView::declaration(TypeRef type, const std::string& name, int depth) {
  using Kind = DataType::Kind;
  const DataType& data = at(depth < max_depth ? type : 0);
  const std::string spaced = name.empty() || name.starts_with('[') ? name : " " + name;
  // Go and Rust name every type.
  const bool is_spelled = !data.name.empty() && data.kind != Kind::reference && data.kind != Kind::qualifier;
  if (is_spelled) return (data.keyword.empty() ? "" : data.keyword + " ") + data.name + spaced;
  const Kind inner = at(data.target).kind;
  switch (data.kind) {
    case Kind::pointer:
    case Kind::reference: {
      const std::string marked = (data.kind == Kind::pointer ? "*" : data.name) + name;
      const bool binds_tighter = inner == Kind::array || inner == Kind::function;
      return declaration(data.target, binds_tighter ? "(" + marked + ")" : marked, depth + 1);
    }
    case Kind::qualifier:
      if (data.name.empty()) return declaration(data.target, name, depth + 1);
      if (inner == Kind::pointer) return declaration(data.target, data.name + spaced, depth + 1);
      return data.name + " " + declaration(data.target, name, depth + 1);
    case Kind::array:
      return declaration(data.target, name + "[" + (data.count > 0 ? std::to_string(data.count) : "") + "]", depth + 1);
    case Kind::function:
      return c_signature(data, name, depth + 1);
    default:
      return (data.keyword.empty() ? "" : data.keyword + " ") + "{...}" + spaced;
  }
}

std::string TypeView::c_signature(const DataType& function, const std::string& name, int depth) {
  std::string list;
  for (const TypeMember& parameter : function.members) {
    list += (list.empty() ? "" : ", ") + declaration(parameter.type, parameter.name, depth + 1);
  }
  if (function.is_variadic) list += list.empty() ? "..." : ", ...";
  return declaration(function.target, name + "(" + list + ")", depth + 1);
}

}  // namespace waitscope
