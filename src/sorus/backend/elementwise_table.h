#pragma once

#include <initializer_list>
#include <unordered_map>

#include "sorus/backend/elementwise.h"

namespace sorus::backend {

template <class Value>
struct ElementwiseTable : std::unordered_map<const Primitive*, Value> {
  struct Row {
    const Primitive& primitive;
    Value value;
  };

  ElementwiseTable(DeviceType, std::initializer_list<Row> rows, KernelTable::ReadsOnHost) {
    for (const Row& row : rows) this->emplace(&row.primitive, row.value);
  }
};

// `K::run<Function, Types...>` for an element-wise primitive, and null for any other.
template <class K, class Value>
Value find_elementwise(const Primitive& primitive) {
  static const auto table = elementwise_kernels<K, ElementwiseTable<Value>>(DeviceType::Cpu);
  const auto found = table.find(&primitive);
  return found == table.end() ? nullptr : found->second;
}

}  // namespace sorus::backend
