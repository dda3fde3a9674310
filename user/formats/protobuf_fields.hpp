#pragma once

#include <cstdint>
#include <limits>
#include <protozero/exception.hpp>
#include <protozero/pbf_reader.hpp>
#include <string_view>

namespace waitscope {

/// Well-formed protobuf that holds an impossible value.
struct BadValue : protozero::exception {};

inline void require(bool holds) {
  if (!holds) throw BadValue();
}

template <typename Number>
Number narrowed(std::uint64_t value) {
  require(value <= static_cast<std::uint64_t>(std::numeric_limits<Number>::max()));
  return static_cast<Number>(value);
}

/// Walks the fields of a message. protozero only asserts a field's wire type; this checks it, and skips what is unread.
class Fields {
 public:
  explicit Fields(std::string_view message) : reader_(message.data(), message.size()) {}

  bool next() {
    if (is_unread_) reader_.skip();
    is_unread_ = reader_.next();
    tag_ = reader_.tag();
    return is_unread_;
  }
  std::uint32_t tag() const { return tag_; }
  bool has_bytes() const { return reader_.wire_type() == protozero::pbf_wire_type::length_delimited; }
  template <typename Field>
  bool is(Field field) const {
    return tag() == static_cast<std::uint32_t>(field);
  }

  std::uint64_t number() { return take(protozero::pbf_wire_type::varint).get_uint64(); }
  std::uint32_t number32() { return narrowed<std::uint32_t>(number()); }
  std::int64_t signed_number() { return protozero::decode_zigzag64(number()); }
  std::int32_t signed32() { return protozero::decode_zigzag32(number32()); }
  /// Protobuf's int32, which is not zigzagged.
  std::int32_t int32() { return static_cast<std::int32_t>(number()); }
  /// Visits the numbers of a repeated field, packed or not.
  void each_number(const auto& visit) {
    if (reader_.wire_type() == protozero::pbf_wire_type::varint) return visit(number());
    const std::string_view packed = bytes();
    for (const char *at = packed.begin(), *end = packed.end(); at != end;) visit(protozero::decode_varint(&at, end));
  }
  bool flag() { return number() != 0; }
  std::string_view bytes(std::size_t max_size = SIZE_MAX) {
    const protozero::data_view view = take(protozero::pbf_wire_type::length_delimited).get_view();
    require(view.size() <= max_size);
    return {view.data(), view.size()};
  }

 private:
  protozero::pbf_reader& take(protozero::pbf_wire_type type) {
    require(reader_.wire_type() == type);
    is_unread_ = false;
    return reader_;
  }

  protozero::pbf_reader reader_;
  std::uint32_t tag_ = 0;  // without NDEBUG, the reader forgets its own once the value is read
  bool is_unread_ = false;
};

// These find a field's first value in a message: 0 or nothing if it has none.

inline std::uint64_t number_in(std::string_view message, auto wanted) {
  for (Fields field(message); field.next();) {
    if (field.is(wanted)) return field.number();
  }
  return 0;
}

inline std::string_view bytes_in(std::string_view message, auto wanted) {
  for (Fields field(message); field.next();) {
    if (field.is(wanted)) return field.bytes();
  }
  return {};
}

inline void each_number_in(std::string_view message, auto wanted, const auto& visit) {
  for (Fields field(message); field.next();) {
    if (field.is(wanted)) field.each_number(visit);
  }
}

}  // namespace waitscope
