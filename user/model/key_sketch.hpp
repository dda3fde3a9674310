#pragma once

#include <cstdint>
#include <vector>

#include "model/row.hpp"

namespace waitscope {

/// A set of any number of keys in 2 MB (a Bloom filter). It never denies a key that it holds. With a million keys, it
/// wrongly claims about one in a hundred others.
class KeySketch {
 public:
  bool empty() const { return words_.empty(); }
  void add(const RowKey& key);
  bool may_hold(const RowKey& key) const;
  KeySketch& operator+=(const KeySketch& other);

 private:
  std::vector<std::uint64_t> words_;
};

}  // namespace waitscope
