// Reasons travel in a stream as typed events, so every format carries them.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "abi/declared_type.hpp"
#include "model/event.hpp"
#include "model/reason_span.hpp"

namespace waitscope {

class ReasonEncoder {
 public:
  using Declare = std::function<DeclaredType(std::string name, const std::vector<DeclaredType::Field>& fields)>;
  explicit ReasonEncoder(const Declare& declare);

  /// For an event at `now_ns`, which may be later than the span's end. It is valid until the next is made.
  TypedEvent encode(const ReasonSpan& span, std::uint64_t now_ns);

 private:
  DeclaredType brief_, sample_, span_;
};

/// Whether events of this type are reasons.
bool holds_reasons(const EventType& type);
inline bool is_reason_event(const Event& event) {
  const auto* typed = std::get_if<TypedEvent>(&event.payload);
  return typed != nullptr && holds_reasons(*typed->type);
}

class ReasonDecoder {
 public:
  /// Null for any other event, and for one that makes no sense. It is valid until the next call.
  const ReasonSpan* decode(const Event& event);

 private:
  FieldReader reader_;
  ReasonSpan span_;
};

}  // namespace waitscope
