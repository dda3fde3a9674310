#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "abi/syscall.hpp"

namespace waitscope {

/// Each kind's value is its mark in the table of signatures.
enum class ArgKind : char {
  descriptor = '@',  // also a directory's, which may be AT_FDCWD
  path = '/',
  integer = '-',  // a C int: the register's upper half means nothing
  offset = '~',   // a signed long
  size = '+',     // an unsigned long
  flags = '#',
  mode = '%',
  word = '=',  // a whole register, whose meaning varies
  pointer = '*',
};

struct Parameter {
  ArgKind kind = ArgKind::word;
  std::string_view name;
};

enum class ResultKind : std::uint8_t { number, descriptor, address };

struct Signature {
  std::array<Parameter, 6> parameters;
  std::uint8_t count = 0;
  ResultKind result = ResultKind::number;
  bool is_known = false;
};

/// A call that the table lacks gets six words, "arg0" to "arg5".
const Signature& signature_of(Syscall call);

}  // namespace waitscope
