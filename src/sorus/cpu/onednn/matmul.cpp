#include <oneapi/dnnl/dnnl.hpp>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "sorus/backend/arrange.h"
#include "sorus/cpu/onednn.h"
#include "sorus/cpu/parallel.h"

namespace sorus::cpu::onednn {
namespace {

using Tag = dnnl::memory::format_tag;

const dnnl::engine& engine() {
  static const auto* const instance = new dnnl::engine(dnnl::engine::kind::cpu, 0);
  return *instance;
}

dnnl::memory::data_type type_of(const Tensor& x) {
  using Type = dnnl::memory::data_type;
  return x.dtype() == DType::BFloat16 ? Type::bf16 : Type::f32;
}

bool lies_by_columns(const Tensor& x) {
  Layout layout = x.layout();
  const size_t last = x.rank() - 1;
  std::swap(layout.shape[last - 1], layout.shape[last]);
  std::swap(layout.strides[last - 1], layout.strides[last]);
  return !x.is_contiguous() && x.view(layout).is_contiguous();
}

// A dense stack of matrices, which is what oneDNN's fast kernels take.
struct Stack {
  Stack(const Tensor& x, bool transposed) {
    const bool by_columns = lies_by_columns(x);
    const size_t last = x.rank() - 1;
    tensor = by_columns ? x : backend::row_major(x);
    description = {{product(x.shape(), 0, last - 1), x.size(transposed ? last : last - 1),
                    x.size(transposed ? last - 1 : last)},
                   type_of(x),
                   by_columns != transposed ? Tag::acb : Tag::abc};
  }

  dnnl::memory memory() const { return {description, engine(), tensor.data()}; }

  Tensor tensor;
  dnnl::memory::desc description;
};

// oneDNN keeps the kernels that it has generated, so a plan is cheap from the second time on.
bool plan_and_run(const Call& call, const Tensor& result) {
  const auto& flags = call.get<prim::Matmul>();
  const Stack a(call.inputs[0], flags.transpose_a);
  const Stack b(call.inputs[1], flags.transpose_b);
  const Stack c(result, false);
  const Tensor bias = call.inputs.size() == 3 ? backend::row_major(call.inputs[2]) : Tensor();
  dnnl::memory::desc bias_description;
  if (bias.defined()) bias_description = {{1, 1, bias.numel()}, type_of(bias), Tag::abc};

  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  const dnnl::matmul::primitive_desc plan(engine(), a.description, b.description, bias_description,
                                          c.description, attributes);
  if (std::string_view(plan.impl_info_str()).starts_with("ref")) return false;

  const dnnl::memory::desc room = plan.scratchpad_desc();
  const Tensor scratch = Tensor::empty({static_cast<int64_t>(room.get_size())}, DType::UInt8);
  std::unordered_map<int, dnnl::memory> arguments{
      {DNNL_ARG_SRC, a.memory()},
      {DNNL_ARG_WEIGHTS, b.memory()},
      {DNNL_ARG_DST, c.memory()},
      {DNNL_ARG_SCRATCHPAD, {room, engine(), scratch.data()}}};
  if (bias.defined()) arguments[DNNL_ARG_BIAS] = {bias_description, engine(), bias.data()};
  dnnl::stream stream(engine());
  dnnl::matmul(plan).execute(stream, arguments);
  stream.wait();
  return true;
}

}  // namespace

bool has_bfloat16() {
  // Each instruction set's number includes the bits of those that it extends.
  constexpr int kNeeded = dnnl_cpu_isa_avx512_core_bf16;
  static const bool has_it =
      instruction_set() == "avx512" && (dnnl_get_effective_cpu_isa() & kNeeded) == kNeeded;
  return has_it;
}

bool matmul(const Call& call, const Tensor& result) {
  prepare_thread_pool();
  try {
    return plan_and_run(call, result);
  } catch (const dnnl::error&) {
    return false;  // no kernel, or a size past one of its limits
  }
}

}  // namespace sorus::cpu::onednn
