#include <map>
#include <oneapi/dnnl/dnnl.hpp>
#include <optional>
#include <vector>

#include "sorus/backend/image.h"
#include "sorus/cpu/loop.h"
#include "sorus/cpu/onednn.h"
#include "sorus/cpu/parallel.h"

namespace sorus::cpu::onednn {
namespace {

using Description = dnnl::memory::desc;
using Target = ConvTensors::Target;

constexpr auto kFloat = dnnl::memory::data_type::f32;
constexpr size_t kMostPlans = 1024;

const dnnl::engine& engine() {
  static const auto* const instance = new dnnl::engine(dnnl::engine::kind::cpu, 0);
  return *instance;
}

dnnl::memory::dims listed(const Dims& dims) { return {dims.begin(), dims.end()}; }

Description image_description(const Tensor& x) {
  using Tag = dnnl::memory::format_tag;
  return {listed(x.shape()), kFloat,
          x.rank() == 3   ? Tag::nwc
          : x.rank() == 4 ? Tag::nhwc
                          : Tag::ndhwc};
}

Tensor room_for(const Description& description) {
  return Tensor::empty({static_cast<int64_t>(description.get_size())}, DType::UInt8);
}

// With a stride and a part of a block of channels, oneDNN 3.2's 1 x 1 kernel corrupts the heap.
bool is_unsafe(const dnnl::primitive_desc& chosen, const prim::Conv& conv, const Tensor& input) {
  constexpr int64_t kWidestBlock = 16;
  return std::string_view(chosen.impl_info_str()).starts_with("jit_1x1") &&
         element_count(conv.window.stride) > 1 && input.size(1) / conv.groups % kWidestBlock != 0;
}

// One direction of one convolution, ready to run. The weight is reordered on every call, between
// our row-major layout and the blocked one that oneDNN chooses.
class Plan {
 public:
  // Nothing if oneDNN has no implementation, or only its slow reference.
  static std::optional<Plan> make(const prim::Conv& conv, const ConvTensors& tensors) {
    Dims weight_shape = tensors.weight.shape();
    if (conv.groups > 1) {
      weight_shape[0] /= conv.groups;
      weight_shape.insert(0, conv.groups);
    }
    const Description any_weight(listed(weight_shape), kFloat, dnnl::memory::format_tag::any);
    const dnnl::primitive_desc chosen = choose(conv.window, tensors, any_weight);
    if (!chosen || std::string_view(chosen.impl_info_str()).starts_with("ref")) return std::nullopt;
    if (is_unsafe(chosen, conv, tensors.input)) return std::nullopt;
    return Plan(chosen, tensors,
                {listed(weight_shape), kFloat, listed(contiguous_strides(weight_shape))});
  }

  void run(const ConvTensors& tensors) {
    thread_local dnnl::stream stream(engine());
    const Tensor blocked = room_for(blocked_.get_desc());
    const Tensor scratch = room_for(scratch_.get_desc());
    input_.set_data_handle(tensors.input.data());
    output_.set_data_handle(tensors.output.data());
    weight_.set_data_handle(tensors.weight.data());
    blocked_.set_data_handle(blocked.data());
    scratch_.set_data_handle(scratch.data());
    if (bias_) bias_.set_data_handle(tensors.bias.data());

    if (tensors.target != Target::Weight) reorder_.execute(stream, weight_, blocked_);
    convolution_.execute(stream, arguments_);
    if (tensors.target == Target::Weight) reorder_.execute(stream, blocked_, weight_);
    stream.wait();
  }

 private:
  static dnnl::primitive_desc choose(const Window& window, const ConvTensors& tensors,
                                     const Description& weight) {
    constexpr auto kDirect = dnnl::algorithm::convolution_direct;
    constexpr bool kAllowEmpty = true;
    const Description input = image_description(tensors.input);
    const Description output = image_description(tensors.output);
    const Description bias = tensors.bias.defined() ? Description({tensors.bias.numel()}, kFloat,
                                                                  dnnl::memory::format_tag::a)
                                                    : Description();
    const auto stride = listed(window.stride);
    const auto before = listed(window.pad_before);
    const auto after = listed(window.pad_after);
    auto gaps = listed(window.dilation);
    for (int64_t& gap : gaps) --gap;  // oneDNN counts the pixels between taps
    dnnl::primitive_attr attributes;
    attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);

    dnnl::convolution_forward::primitive_desc forward(engine(), dnnl::prop_kind::forward_training,
                                                      kDirect, input, weight, bias, output, stride,
                                                      gaps, before, after, attributes, kAllowEmpty);
    if (!forward || tensors.target == Target::Output) return forward;
    if (tensors.target == Target::Input) {
      return dnnl::convolution_backward_data::primitive_desc(engine(), kDirect, input, weight,
                                                             output, stride, gaps, before, after,
                                                             forward, attributes, kAllowEmpty);
    }
    return dnnl::convolution_backward_weights::primitive_desc(engine(), kDirect, input, weight,
                                                              output, stride, gaps, before, after,
                                                              forward, attributes, kAllowEmpty);
  }

  Plan(const dnnl::primitive_desc& chosen, const ConvTensors& tensors, const Description& weight)
      : convolution_(chosen),
        input_(unbound(image_description(tensors.input))),
        output_(unbound(image_description(tensors.output))),
        weight_(unbound(weight)),
        scratch_(unbound(chosen.scratchpad_desc())) {
    const Target target = tensors.target;
    blocked_ =
        unbound(target == Target::Weight ? chosen.diff_weights_desc(0) : chosen.weights_desc(0));
    reorder_ = target == Target::Weight ? dnnl::reorder(blocked_, weight_)
                                        : dnnl::reorder(weight_, blocked_);
    arguments_ = {
        {target == Target::Input ? DNNL_ARG_DIFF_SRC : DNNL_ARG_SRC, input_},
        {target == Target::Weight ? DNNL_ARG_DIFF_WEIGHTS : DNNL_ARG_WEIGHTS, blocked_},
        {target == Target::Output ? DNNL_ARG_DST : DNNL_ARG_DIFF_DST, output_},
        {DNNL_ARG_SCRATCHPAD, scratch_},
    };
    if (tensors.bias.defined()) arguments_[DNNL_ARG_BIAS] = bias_ = unbound(chosen.weights_desc(1));
  }

  static dnnl::memory unbound(const Description& description) {
    return {description, engine(), DNNL_MEMORY_NONE};
  }

  dnnl::primitive convolution_;
  dnnl::reorder reorder_;
  dnnl::memory input_, output_, weight_, scratch_, blocked_, bias_;
  std::unordered_map<int, dnnl::memory> arguments_;
};

}  // namespace

bool convolve(const prim::Conv& conv, const ConvTensors& tensors) {
  if (tensors.input.dtype() != DType::Float32) return false;
  prepare_thread_pool();

  std::vector<int64_t> key{static_cast<int64_t>(tensors.target), tensors.bias.defined(),
                           conv.groups, thread_count()};
  const Window& window = conv.window;
  for (const Dims* part : {&tensors.input.shape(), &tensors.weight.shape(), &window.stride,
                           &window.dilation, &window.pad_before, &window.pad_after}) {
    key.insert(key.end(), part->begin(), part->end());
  }
  // Per thread, since running a plan binds its memory objects.
  thread_local std::map<std::vector<int64_t>, std::optional<Plan>> plans;
  try {
    auto found = plans.find(key);
    if (found == plans.end()) {
      if (plans.size() == kMostPlans) plans.clear();
      found = plans.emplace(std::move(key), Plan::make(conv, tensors)).first;
    }
    if (found->second) found->second->run(tensors);
    return found->second.has_value();
  } catch (const dnnl::error&) {
    return false;  // a size past one of its limits: our own code has none
  }
}

}  // namespace sorus::cpu::onednn
