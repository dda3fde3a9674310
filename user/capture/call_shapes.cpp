#include "capture/call_shapes.hpp"

#include <array>

#include "abi/call_signature.hpp"

namespace waitscope {
namespace {

call_shape make_shape(Syscall call) {
  const Signature& signature = signature_of(call);
  call_shape shape{};
  for (std::uint8_t place = 1; place <= signature.count; ++place) {
    const ArgKind kind = signature.parameters[place - 1U].kind;
    if (kind == ArgKind::descriptor) shape.files[shape.files[0] == 0 ? 0 : 1] = place;
    if (kind == ArgKind::path) shape.paths[shape.paths[0] == 0 ? 0 : 1] = place;
  }
  if (signature.result == ResultKind::descriptor) shape.flags = SHAPE_RETURNS_FILE;
  const std::string name = syscall_name(call);
  if (name == "connect" || name == "bind") shape.flags = SHAPE_CHANGES_FILE;
  if (name == "close") shape.flags = SHAPE_CLOSES_FILE;
  if (name == "execve" || name == "execveat") shape.flags = SHAPE_EXECUTES;
  return shape;
}

}  // namespace

call_shape shape_of(Syscall call) {
  static const auto shapes = [] {
    std::array<std::array<call_shape, MAX_SHAPED_CALLS>, ABI_COUNT> all{};
    for (std::size_t abi = 0; abi < all.size(); ++abi) {
      std::int32_t number = 0;
      for (call_shape& shape : all[abi]) shape = make_shape({static_cast<Abi>(abi), number++});
    }
    return all;
  }();
  const auto abi = static_cast<std::size_t>(call.abi);
  const auto number = static_cast<std::size_t>(call.number);
  return abi < ABI_COUNT && number < MAX_SHAPED_CALLS ? shapes[abi][number] : call_shape{};
}

}  // namespace waitscope
