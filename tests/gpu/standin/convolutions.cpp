#include "convolutions.h"

#include <random>

namespace standin {
namespace {

const Engine& make_engine(const char* name, std::vector<cudnnBackendNumericalNote_t> notes) {
  return *new Engine{name, std::move(notes)};
}

const Engine& kAtomic = make_engine("nondeterministic", {CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC});
const Engine& kDownConverting =
    make_engine("down-converting",
                {CUDNN_NUMERICAL_NOTE_TENSOR_CORE, CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS});
const Engine& kNarrowSums = make_engine(
    "reduced precision",
    {CUDNN_NUMERICAL_NOTE_TENSOR_CORE, CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION});
const Engine& kWithoutPlan = make_engine("without a plan", {});
const Engine& kGreedy = make_engine("greedy", {CUDNN_NUMERICAL_NOTE_FFT});
const Engine& kTensorCore = make_engine("tensor core", {CUDNN_NUMERICAL_NOTE_TENSOR_CORE});
const Engine& kPlain = make_engine("plain", {});
const Engine& kFallback = make_engine("fallback", {});

bool is_packed(const Array& array, bool channels_last) {
  std::vector<size_t> axes;  // innermost first
  for (size_t axis = array.sizes.size() - 1; axis >= 2; --axis) axes.push_back(axis);
  axes.insert(channels_last ? axes.begin() : axes.end(), 1);
  axes.push_back(0);
  int64_t stride = 1;
  for (size_t axis : axes) {
    if (array.sizes[axis] != 1 && array.strides[axis] != stride) return false;
    stride *= array.sizes[axis];
  }
  return true;
}

// What every version of cuDNN 9 has an engine for.
bool has_engines(const Convolution& convolution, CUcontext context) {
  cudaDataType type = convolution.tensors[0].array.type, compute = convolution.window.compute;
  auto all = [&](auto test) {
    return std::ranges::all_of(convolution.tensors, test, &TensorDescription::array);
  };
  size_t axes = convolution.window.strides.size();
  // Only some engines take uneven padding, so a caller has to work both with and without one.
  bool symmetric = convolution.window.before == convolution.window.after;
  return (axes == 2 || axes == 3) && (symmetric || convolution.result == Convolution::y) &&
         (type != CUDA_R_16BF || context->capability.major >= 8) &&
         (compute == (type == CUDA_R_64F ? CUDA_R_64F : CUDA_R_32F) ||
          (type == CUDA_R_16F && compute == CUDA_R_16F)) &&
         all([&](const Array& it) { return it.type == type && it.count() <= INT32_MAX; }) &&
         (all([](const Array& it) { return is_packed(it, false); }) ||
          all([](const Array& it) { return is_packed(it, true); }));
}

// For each tap of the filter and each place in the output: the place in the input, or -1.
Sizes input_places(const Convolution& convolution) {
  const auto& [x, w, y] = convolution.tensors;
  const Window& window = convolution.window;
  int64_t taps = w.array.count() / w.array.sizes[0] / w.array.sizes[1];
  int64_t outputs = y.array.count() / y.array.sizes[0] / y.array.sizes[1];
  Sizes places;
  for (int64_t i = 0; i < taps * outputs; ++i) {
    int64_t tap = window.flipped ? taps - 1 - i / outputs : i / outputs, output = i % outputs;
    int64_t place = 0, stride = 1;
    for (size_t axis = window.strides.size(); axis-- > 0 && place >= 0;) {
      int64_t size = x.array.sizes[axis + 2];
      int64_t at = output % y.array.sizes[axis + 2] * window.strides[axis] +
                   tap % w.array.sizes[axis + 2] * window.dilations[axis] - window.before[axis];
      place = at >= 0 && at < size ? place + at * stride : -1;
      stride *= size;
      output /= y.array.sizes[axis + 2];
      tap /= w.array.sizes[axis + 2];
    }
    places.push_back(place);
  }
  return places;
}

// Each image and group is one product with the matrix of its windows.
template <class T>
std::vector<T> convolve(const Convolution& convolution, Rounding inputs, Rounding partial) {
  using enum Convolution::Role;
  auto sizes = [&](Convolution::Role role) { return convolution.tensors[role].array.sizes; };
  std::vector<T> values[3];
  for (Convolution::Role role : {x, w, y}) {
    const Array& array = convolution.tensors[role].array;
    values[role] =
        role == convolution.result ? std::vector<T>(array.count()) : array.read<T>(inputs);
  }
  int64_t images = sizes(x)[0], channels = sizes(w)[1], groups = sizes(x)[1] / channels;
  int64_t filters = sizes(w)[0] / groups, depth = std::ssize(values[w]) / sizes(w)[0];
  int64_t area = std::ssize(values[x]) / images / sizes(x)[1];
  int64_t outputs = std::ssize(values[y]) / images / sizes(y)[1], taps = depth / channels;
  Sizes places = input_places(convolution);
  std::vector<T> windows(depth * outputs);
  for (int64_t part = 0; part < images * groups; ++part) {
    T* image = &values[x][part * channels * area];
    T* weights = &values[w][part % groups * filters * depth];
    T* output = &values[y][part * filters * outputs];
    auto for_windows = [&](auto visit) {
      for (int64_t row = 0; row < depth; ++row) {
        const int64_t* from = &places[row % taps * outputs];
        T* channel = image + row / taps * area;
        for (int64_t i = 0; i < outputs; ++i) {
          if (from[i] >= 0) visit(row, i, channel[from[i]]);
        }
      }
    };
    std::ranges::fill(windows, T());
    if (convolution.result == y) {
      for_windows([&](int64_t row, int64_t i, T pixel) { windows[row * outputs + i] = pixel; });
      add_product(filters, outputs, depth, weights, depth, 1, windows.data(), output, partial);
    } else if (convolution.result == w) {
      for_windows([&](int64_t row, int64_t i, T pixel) { windows[i * depth + row] = pixel; });
      add_product(filters, depth, outputs, output, outputs, 1, windows.data(), weights, partial);
    } else {
      add_product(depth, outputs, filters, weights, 1, depth, output, windows.data(), partial);
      for_windows([&](int64_t row, int64_t i, T& pixel) { pixel += windows[row * outputs + i]; });
    }
  }
  return std::move(values[convolution.result]);
}

template <class T>
void compute_in(const Convolution& convolution, const Engine& engine, Rounding inputs) {
  const Array& result = convolution.tensors[convolution.result].array;
  bool narrow_sums = &engine == &kNarrowSums || convolution.window.compute == CUDA_R_16F;
  std::vector<T> values =
      convolve<T>(convolution, inputs, narrow_sums ? rounding_of(result.type) : Rounding::none);
  std::vector<T> prior = convolution.beta != 0 ? result.read<T>() : std::vector<T>(values.size());
  // As sums in another order would, a nondeterministic engine differs from run to run in a last
  // bit.
  static std::minstd_rand noise;
  T last_bit = size_of(result.type) == 2 ? 0x1p-8F : std::numeric_limits<T>::epsilon();
  for (size_t i = 0; i < values.size(); ++i) {
    if (&engine == &kAtomic && noise() % 2 == 0) values[i] *= 1 + last_bit;
    values[i] = T(convolution.alpha) * values[i] + T(convolution.beta) * prior[i];
  }
  result.write(values);
}

}  // namespace

void Convolution::check_shapes() const {
  const Sizes &input = tensors[x].array.sizes, &filter = tensors[w].array.sizes,
              &output = tensors[y].array.sizes;
  size_t rank = window.strides.size() + 2;
  REQUIRE(input.size() == rank && filter.size() == rank && output.size() == rank,
          "the tensors do not all have %zu axes, as the convolution needs.", rank);
  REQUIRE(input[0] == output[0], "x has %ld images, and y has %ld.", input[0], output[0]);
  REQUIRE(input[1] % filter[1] == 0 && filter[0] % (input[1] / filter[1]) == 0 &&
              filter[0] == output[1],
          "%ld filters of %ld channels do not take %ld channels to %ld.", filter[0], filter[1],
          input[1], output[1]);
  for (size_t i = 0; i + 2 < rank; ++i) {
    int64_t room = input[i + 2] + window.before[i] + window.after[i] -
                   ((filter[i + 2] - 1) * window.dilations[i] + 1);
    REQUIRE(room >= 0 && output[i + 2] == room / window.strides[i] + 1,
            "the size %ld of y's axis %zu does not follow from x and the window.", output[i + 2],
            i + 2);
  }
  REQUIRE(tensors[x].id != tensors[w].id && tensors[x].id != tensors[y].id &&
              tensors[w].id != tensors[y].id,
          "two tensors have the same id.");
}

std::vector<const Engine*> Convolution::engines(CUcontext context, bool fallback) const {
  if (number("CUDNN_ENGINES") == 0 || !has_engines(*this, context)) return {};
  if (fallback) return {&kFallback};
  cudaDataType type = tensors[x].array.type;
  std::vector<const Engine*> offered = {&kWithoutPlan};
  if (result != y) offered.push_back(&kAtomic);
  if (type == CUDA_R_32F) offered.push_back(&kDownConverting);
  if (size_of(type) == 2) offered.push_back(&kNarrowSums);
  if (size_of(type) == 2 || (type == CUDA_R_32F && context->capability.major >= 8)) {
    offered.push_back(&kTensorCore);
  }
  offered.insert(offered.end(), {&kGreedy, &kPlain});
  return offered;
}

bool Convolution::has_plan(const Engine& engine) const {
  bool aligned = std::ranges::all_of(tensors, [](auto& it) { return it.alignment % 16 == 0; });
  return &engine != &kWithoutPlan && (aligned || !engine.has(CUDNN_NUMERICAL_NOTE_TENSOR_CORE));
}

size_t Convolution::workspace_size(const Engine& engine) const {
  if (&engine == &kGreedy) return number("MEMORY");
  return &engine == &kFallback ? 0 : tensors[w].array.extent() + 16;
}

Rounding Convolution::input_rounding(const Engine& engine, CUcontext context) const {
  if (tensors[x].array.type != CUDA_R_32F) return Rounding::none;
  if (&engine == &kDownConverting) return Rounding::half;
  return &engine == &kTensorCore && has_tf32(context) ? Rounding::tf32 : Rounding::none;
}

void Convolution::compute(const Engine& engine, Rounding inputs) const {
  if (window.compute == CUDA_R_64F) {
    compute_in<double>(*this, engine, inputs);
  } else {
    compute_in<float>(*this, engine, inputs);
  }
}

}  // namespace standin
