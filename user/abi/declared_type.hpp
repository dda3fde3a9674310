#pragma once

#include <initializer_list>
#include <variant>
#include <vector>

#include "abi/event_fields.hpp"

namespace waitscope {

/// A type of event of waitscope's own. It is laid out as a tracepoint is, so nothing else needs to know of it.
class DeclaredType {
 public:
  struct Field {
    std::string_view name;
    FieldValue::Kind kind = FieldValue::Kind::unsigned_number;  // not `bytes`
  };
  using Value = std::variant<std::uint64_t, std::int64_t, std::string_view>;

  DeclaredType(std::uint32_t index, std::string name, const std::vector<Field>& fields);

  /// Takes a value for each field. The texts share 3,500 bytes, so that a record fits a page. The event is valid until
  /// the next is made.
  TypedEvent make(std::span<const Value> values);
  TypedEvent make(std::initializer_list<Value> values) { return make(std::span(values.begin(), values.size())); }

 private:
  EventType type_;
  std::vector<TracepointField> fields_;
  std::string record_;
};

}  // namespace waitscope
