// Calls of functions travel in a stream as typed events. Each comes when its outcome is known, so inner ones come
// first.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "abi/declared_type.hpp"
#include "model/event.hpp"
#include "model/function_call.hpp"

namespace waitscope {

class FunctionEncoder {
 public:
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

class FunctionDecoder {
 public:
  /// Null for any other event, and for one that makes no sense. It is valid until the next call.
  const FunctionCall* decode(const Event& event);

 private:
  FieldReader reader_;
  FunctionCall call_;
};

}  // namespace waitscope
