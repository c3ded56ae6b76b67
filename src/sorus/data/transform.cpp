#include "sorus/data/transform.h"

#include <utility>

#include "sorus/core/element.h"
#include "sorus/core/error.h"

namespace sorus::data {
namespace {

class TypeCast final : public ColumnTransform {
 public:
  explicit TypeCast(DType dtype) : dtype_(dtype) {}

 private:
  const char* name() const override { return "TypeCast"; }

  Tensor transform(const Tensor& rows) const override {
    if (rows.dtype() == dtype_) return rows;
    Tensor result = Tensor::empty(rows.shape(), dtype_);
    const int64_t count = rows.numel();
    visit_dtype(rows.dtype(), [&]<class From>() {
      visit_dtype(dtype_, [&]<class To>() { cast(rows.data<From>(), result.data<To>(), count); });
    });
    return result;
  }

  template <class From, class To>
  static void cast(const From* in, To* out, int64_t count) {
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) out[i] = convert<To>(in[i]);
  }

  DType dtype_;
};

class HwcToChw final : public ColumnTransform {
  const char* name() const override { return "HWC2CHW"; }

  Tensor transform(const Tensor& rows) const override {
    require_images(rows);
    if (rows.rank() == 3) return rows;
    Dims shape = rows.shape();
    const int64_t channels = shape.back();
    shape.pop_back();
    const int64_t pixels = product(shape, shape.size() - 2, shape.size());
    shape.insert(shape.size() - 2, channels);
    if (channels == 1) return window(rows, shape);

    Tensor result = Tensor::empty(shape, rows.dtype());
    visit_dtype(rows.dtype(), [&]<class T>() {
      for (int64_t image = 0; image < rows.numel(); image += pixels * channels) {
        const T* in = rows.data<T>() + image;
        T* out = result.data<T>() + image;
        for (int64_t channel = 0; channel < channels; ++channel) {
          for (int64_t i = 0; i < pixels; ++i) *out++ = in[i * channels + channel];
        }
      }
    });
    return result;
  }
};

}  // namespace

void append(Transforms& chain, const TransformPtr& next) {
  if (TransformPtr fused = chain.empty() ? nullptr : chain.back()->fused_with(*next)) {
    chain.back() = std::move(fused);
  } else {
    chain.push_back(next);
  }
}

Blocks run(const Transforms& chain, Block block, const Epoch& epoch) {
  const std::string file = block.file;
  std::vector<Draws> own;
  for (int64_t i = 0; epoch.row_draws.empty() && i < block.rows(); ++i) {
    own.emplace_back(Philox{epoch.seed, static_cast<uint64_t>(i)});
  }
  Blocks blocks;
  blocks.push_back(std::move(block));
  for (const TransformPtr& transform : chain) {
    const Scoped blame(pinned_place(), &transform->place());
    Epoch rest = epoch;
    if (!own.empty()) rest.row_draws = own;
    for (Block& input : std::exchange(blocks, {})) {
      input.file = file;
      try {
        for (Block& output : (*transform)(input, rest)) blocks.push_back(std::move(output));
        rest.row_draws = rest.row_draws.subspan(input.rows());
      } catch (Error& error) {
        if (file.empty()) throw;
        throw std::move(error).note("The row comes from '", file, "'.");
      }
    }
  }
  return blocks;
}

Blocks ColumnTransform::operator()(const Block& block, const Epoch& /*epoch*/) const {
  if (block.columns.size() != 1) {
    throw runtime_error(name(), " transforms one column, but got ", block.columns.size(), ".")
        .fix("call map once for each column.");
  }
  if (block.is_text(0)) {
    throw runtime_error(name(), " transforms numbers, but got ", describe_rows(block, 0), ".")
        .fix("convert the text first, as with text.ToNumber, text.Lookup or vision.Decode.");
  }
  return {Block{{transform(block.columns[0])}}};
}

void ColumnTransform::require_images(const Tensor& rows) const {
  if (rows.rank() >= 3) return;
  throw runtime_error(name(), " needs an image with a height and a width, but got shape ",
                      row_shape(rows), ".")
      .fix("apply it to the column of images, as in map(..., input_columns=\"image\").");
}

TransformPtr hwc_to_chw() { return std::make_shared<HwcToChw>(); }

TransformPtr type_cast(DType dtype) { return std::make_shared<TypeCast>(dtype); }

}  // namespace sorus::data
