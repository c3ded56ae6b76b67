#pragma once

#include <string_view>

#include "sorus/core/primitive.h"

namespace sorus::prim {

struct Draw {
  Dims shape;
  DType dtype;
  Device device;
  bool operator==(const Draw&) const = default;
};

// A key is two uint64, a Philox seed and stream. It is an input, not an attribute, so that a
// recorded program draws anew each time it runs. Element i of a draw comes from word i of the
// stream, or from words 2i and 2i + 1 for 64-bit dtypes.
extern const Primitive next_key;        // (state) -> the state, whose stream then advances
extern const Primitive random_uniform;  // (key; Draw of float32, float64 in [0, 1), or any uint64)
// Keeps element i if that of a float32 draw is at least p. No mask is stored: the gradient is the
// same call, for which the key is passed on.
extern const Primitive dropout;  // (x, key; double p) -> y, key

void require_probability(std::string_view operation, double p);
// Keys stay on the host, where a GPU's kernel takes them as arguments.
inline bool is_key(const Tensor& x) { return x.dtype() == DType::UInt64; }

}  // namespace sorus::prim

namespace sorus::ops {

// A source of independent draws. The same seed gives the same sequence on every device and with
// any number of threads.
class Generator {
 public:
  explicit Generator(uint64_t seed);

  void seed(uint64_t seed);
  Tensor next_key() const;
  // The seed and the number of draws so far, as two uint64. A copy of the generator shares them.
  const Tensor& state() const { return state_; }

 private:
  Tensor state_;
};

// Seeded from the operating system until `seed` is called.
Generator& default_generator();

// In [0, 1).
Tensor uniform(const Dims& shape, DType dtype = DType::Float32,
               const Generator& generator = default_generator(), Device device = default_device());
// With mean 0 and deviation 1.
Tensor normal(const Dims& shape, DType dtype = DType::Float32,
              const Generator& generator = default_generator(), Device device = default_device());
// In [low, high).
Tensor random_integers(int64_t low, int64_t high, const Dims& shape, DType dtype = DType::Int64,
                       const Generator& generator = default_generator(),
                       Device device = default_device());

// Zeroes each element with probability `p`, and scales the others by 1 / (1 - p). `mask_shape`
// broadcasts to `x`: (n, c, 1, 1) drops whole channels.
Tensor dropout(const Tensor& x, double p, const Dims& mask_shape,
               const Generator& generator = default_generator());

}  // namespace sorus::ops
