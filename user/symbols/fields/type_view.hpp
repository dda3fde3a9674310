// A program's types, as DWARF and BTF both describe them.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace waitscope {

/// A type within one TypeView. 0 is void.
using TypeRef = std::uint32_t;

/// A member of a record, or a parameter.
struct TypeMember {
  std::string name;
  TypeRef type = 0;
  std::uint64_t bit_offset = 0;
  std::uint64_t bits = 0;   // of a bit field; otherwise 0
  bool is_open = false;     // its members count as its owner's: a base class, or an anonymous or embedded record
  bool is_virtual = false;  // a base class whose offset is known only at run time
};

struct DataType {
  enum class Kind : std::uint8_t {
    other,  // void, and what no step can read, such as a vector or a complex number
    integer,
    boolean,
    real,
    enumeration,
    pointer,
    reference,
    array,
    record,
    function,
    alias,
    qualifier,
  };
  enum class Passing : std::uint8_t { as_its_members, by_value, by_reference, unknown };

  Kind kind = Kind::other;
  std::string name;     // with its namespaces. A qualifier's is `const`, and a reference's `&` or `&&`
  std::string keyword;  // what C puts before the name
  std::uint64_t bytes = 0;
  bool is_signed = false;
  bool is_only_declared = false;
  bool is_variadic = false;
  bool is_go_string = false;
  Passing passing = Passing::as_its_members;
  TypeRef target = 0;       // what it points to, holds, stands for or returns
  std::uint64_t count = 0;  // of an array; 0 if it is open
  std::vector<TypeMember> members;
  std::map<std::uint64_t, std::string> enumerators;
  std::map<std::string, std::uint64_t, std::less<>> enumerator_values;  // these include second names for one value

  /// `is_signed` and `bytes` must be set.
  void add_enumerator(const std::string& label, std::uint64_t bits);
};

class TypeView {
 public:
  /// Bounds each walk, since a damaged file's types may form a cycle.
  static constexpr int max_depth = 48;

  virtual ~TypeView() = default;

  // The program need not have these.
  static TypeRef integer(std::uint64_t bytes, bool is_signed);
  static TypeRef real(std::uint64_t bytes);

  const DataType& at(TypeRef type);
  /// Without aliases and qualifiers.
  const DataType& bare(TypeRef type);
  /// The same, but a record that is only declared gives way to its definition, if the program has just one.
  const DataType& whole(TypeRef type);
  std::uint64_t size_of(TypeRef type);

  /// The members of a record, and of the records in it, that are no records, with offsets from its start. One that
  /// is only declared stays in the list. Any other type is its own leaf.
  std::vector<TypeMember> leaves(TypeRef type);
  /// The members of this name that lie least deep within open ones, with offsets from the record's start.
  std::vector<TypeMember> find_member(TypeRef record, std::string_view name);
  std::vector<std::string> member_names(TypeRef record);

  /// As C would declare `name`, which may be empty.
  std::string declaration(TypeRef type, const std::string& name = {}, int depth = 0);
  /// `function` need not be one of the program's types.
  std::string c_signature(const DataType& function, const std::string& name, int depth = 0);

 private:
  virtual DataType load(TypeRef type) = 0;
  /// 0 if there is none, or several that differ.
  virtual TypeRef definition_of(const DataType& declared) = 0;

  void add_leaves(const TypeMember& member, int depth, std::vector<TypeMember>& found);
  /// The record's own members, then those of its open members, and so on.
  std::vector<std::vector<TypeMember>> member_levels(TypeRef record);

  std::unordered_map<TypeRef, DataType> loaded_;
};

}  // namespace waitscope
