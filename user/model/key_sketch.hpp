#pragma once

#include <cstdint>
#include <vector>

#include "bpf/rules/key_groups.h"
#include "model/row.hpp"

namespace waitscope {

/// A set of any number of keys in 2 MB (a Bloom filter). It never denies a key that it holds. With a million keys, it
/// wrongly claims about one in a hundred others.
class KeySketch {
 public:
  KeySketch() = default;
  /// Holds every key of these groups.
  explicit KeySketch(const key_groups& groups);

  bool empty() const { return words_.empty() && groups_.empty(); }
  void add(const RowKey& key);
  bool may_hold(const RowKey& key) const;
  KeySketch& operator+=(const KeySketch& other);

 private:
  std::vector<std::uint64_t> words_;
  std::vector<std::uint64_t> groups_;
};

}  // namespace waitscope
