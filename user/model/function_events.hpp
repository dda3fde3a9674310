// Calls of functions travel in a stream as typed events. Each comes when its outcome is known, so inner ones come
// first.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "abi/declared_type.hpp"
#include "model/event.hpp"
#include "model/function_call.hpp"

namespace waitscope {

/// Declares a type for each number of fields, when a call first needs it. Names and labels are values.
class FunctionEncoder {
 public:
  static constexpr std::size_t max_fields = 16;
  static constexpr std::size_t max_name_bytes = 2048;  // a longer one is cut, and ends in `...`

  using Declare = std::function<DeclaredType(std::string name, const std::vector<DeclaredType::Field>& fields)>;
  explicit FunctionEncoder(Declare declare);
  ~FunctionEncoder();

  /// For an event at `now_ns`, which may be later than the call's end. It is valid until the next is made.
  TypedEvent encode(const FunctionCall& call, std::uint64_t now_ns);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Whether events of this type are calls of functions.
bool holds_function_calls(const EventType& type);
inline bool is_function_event(const Event& event) {
  const auto* typed = std::get_if<TypedEvent>(&event.payload);
  return typed != nullptr && holds_function_calls(*typed->type);
}

class FunctionDecoder {
 public:
  /// Null for any other event, and for one that makes no sense. It is valid until the next call.
  const FunctionCall* decode(const Event& event);

 private:
  FieldReader reader_;
  FunctionCall call_;
};

/// Changes the calls of a stream, which keeps its own types.
class FunctionRewriter {
 public:
  FunctionRewriter();
  /// `call` has as many fields as the original. Nothing if the original is not laid out as we would. It is valid until
  /// the next call.
  std::optional<TypedEvent> rewrite(const TypedEvent& original, const FunctionCall& call, std::uint64_t now_ns);

 private:
  FunctionEncoder encoder_;
  FieldReader their_layouts_;
  FieldReader our_layouts_;
};

}  // namespace waitscope
