#pragma once

// Note [Graphs]
// A graph is a list of kernel calls on buffers. An operand is a buffer and a layout, so views leave
// no node behind, and two operands alias exactly if they name one buffer. A write is a node like
// any other, and keeps its place in the order.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sorus/core/primitive.h"

namespace sorus::graph {

using BufferId = uint32_t;

struct Buffer {
  enum class Kind : uint8_t {
    Input,      // each run is given its own
    Captured,   // memory from before the trace, such as a generator's state
    Constant,   // made during the trace, but by no node
    Temporary,  // made by a node
  };

  Kind kind = Kind::Temporary;
  Device device;
  size_t bytes = 0;
  std::shared_ptr<Storage> held;  // if captured or constant
  // An input is usually reached only within its own elements, which may then lie anywhere in their
  // storage, as batches sliced from one array do. A pinned one must lie where it first did.
  bool is_pinned = false;

  bool is_external() const { return kind == Kind::Input || kind == Kind::Captured; }
};

struct Operand {
  BufferId buffer = 0;
  Layout layout;
  DType dtype = DType::Float32;

  bool operator==(const Operand&) const = default;
};

struct Node {
  const Primitive* primitive = nullptr;
  Attributes attributes;
  Device device;
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
  size_t written = 0;  // how many leading inputs it writes to
  Place place;
};

// A tensor that a run returns.
struct Result {
  Operand value;
  Layout root;  // of the tensor that it is a view of, or its own
  Provenance provenance;
};

// Two kinds of node have no kernel.
// Its output is a new buffer with the bytes of its input's.
extern const Primitive kDuplicate;
// The program read the value of its input, and what follows holds only for the same value. The
// attribute is that value's bytes, as a string.
extern const Primitive kExpect;

struct Graph {
  std::vector<Buffer> buffers;
  std::vector<Operand> inputs;
  std::vector<Node> nodes;
  std::vector<Result> results;

  BufferId add(Buffer buffer);
  // The value of a real constant of one element.
  std::optional<double> constant_number(const Operand& operand) const;
  // By buffer.
  std::vector<bool> written_buffers() const;
  std::vector<bool> returned_buffers() const;
  // By buffer, the last node that needs it. A result's is `nodes.size()`.
  std::vector<size_t> last_uses() const;
};

// One line for each node.
std::string to_text(const Graph& graph);

std::shared_ptr<Storage> duplicate(const Storage& storage);
// The elements of a contiguous tensor on any device.
std::string bytes_of(const Tensor& x);

}  // namespace sorus::graph
