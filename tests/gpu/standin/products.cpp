#include "products.h"

#include <cinttypes>

namespace standin {
namespace {

Array array_of(const char* name, const MatrixLayout& layout, cublasOperation_t transform) {
  REQUIRE(layout.order == CUBLASLT_ORDER_COL || layout.order == CUBLASLT_ORDER_ROW,
          "the stand-in does not know the order %d of %s.", layout.order, name);
  REQUIRE(transform >= CUBLAS_OP_N && transform <= CUBLAS_OP_C, "%d is no transform.", transform);
  auto rows = static_cast<int64_t>(layout.rows), columns = static_cast<int64_t>(layout.columns);
  REQUIRE(rows > 0 && columns > 0 && layout.batch_count > 0, "%s is empty.", name);
  REQUIRE(layout.batch_stride >= 0, "the batch stride of %s is negative.", name);
  bool by_rows = layout.order == CUBLASLT_ORDER_ROW;
  int64_t leading = layout.leading_dimension, line = by_rows ? columns : rows;
  REQUIRE(leading >= line,
          "the leading dimension of %s is %" PRId64 ", less than its %" PRId64 " %s.", name,
          leading, line, by_rows ? "columns" : "rows");
  Array array{name,
              layout.type,
              {layout.batch_count, rows, columns},
              {layout.batch_stride, by_rows ? leading : 1, by_rows ? 1 : leading}};
  if (transform != CUBLAS_OP_N) {
    std::swap(array.sizes[1], array.sizes[2]);
    std::swap(array.strides[1], array.strides[2]);
  }
  return array;
}

// The table of types in the documentation of cublasLtMatmul, without its integers and 8-bit floats.
bool is_documented(const MatmulDescription& description, cudaDataType input, cudaDataType output) {
  bool uniform = input == output && output == description.scale;
  bool single = uniform && (input == CUDA_R_32F || input == CUDA_C_32F);
  switch (description.compute) {
    case CUBLAS_COMPUTE_16F:
    case CUBLAS_COMPUTE_16F_PEDANTIC:
      return uniform && input == CUDA_R_16F;
    case CUBLAS_COMPUTE_32F:
    case CUBLAS_COMPUTE_32F_PEDANTIC:
      return single || (size_of(input) == 2 && description.scale == CUDA_R_32F &&
                        (output == input || output == CUDA_R_32F));
    case CUBLAS_COMPUTE_32F_FAST_16F:
    case CUBLAS_COMPUTE_32F_FAST_16BF:
    case CUBLAS_COMPUTE_32F_FAST_TF32:
      return single;
    case CUBLAS_COMPUTE_64F:
    case CUBLAS_COMPUTE_64F_PEDANTIC:
      return uniform && (input == CUDA_R_64F || input == CUDA_C_64F);
    default:
      return false;
  }
}

template <class T>
void compute_in(const Product& product, std::complex<double> alpha, std::complex<double> beta,
                Rounding inputs, Rounding partial) {
  constexpr bool kReal = std::is_floating_point_v<T>;
  auto narrow = [](std::complex<double> value) {
    if constexpr (kReal)
      return T(value.real());
    else
      return T(value);
  };
  auto operand = [&](const Array& array, cublasOperation_t transform) {
    std::vector<T> values = array.read<T>(inputs);
    if constexpr (!kReal) {
      for (T& value : values) value = transform == CUBLAS_OP_C ? std::conj(value) : value;
    }
    return values;
  };
  std::vector<T> a = operand(product.a, product.description.transform_a);
  std::vector<T> b = operand(product.b, product.description.transform_b);
  int64_t m = product.d.sizes[1], n = product.d.sizes[2], k = product.a.sizes[2];
  std::vector<T> d(product.d.count());
  for (int64_t i = 0; i < product.d.sizes[0]; ++i) {
    add_product(m, n, k, &a[i * m * k], k, 1, &b[i * k * n], &d[i * m * n], partial);
  }
  auto add = [&](T factor, const std::vector<T>& terms) {
    for (size_t i = 0; i < d.size(); ++i) d[i] += factor * terms[i];
  };
  if (alpha != 1.0)
    for (T& value : d) value *= narrow(alpha);
  if (beta != 0.0) add(narrow(beta), product.c.read<T>());
  if (product.has_bias()) add(T(1), product.bias.read<T>());
  if constexpr (kReal) {
    if (product.description.epilogue & CUBLASLT_EPILOGUE_RELU) {
      for (T& value : d) value = std::max(value, T());
    }
  }
  product.d.write(d);
}

}  // namespace

Product::Product(const MatmulDescription& description, const MatrixLayout& a_layout,
                 const MatrixLayout& b_layout, const MatrixLayout& c_layout,
                 const MatrixLayout& d_layout)
    : description(description),
      row_major_result(d_layout.order == CUBLASLT_ORDER_ROW),
      a(array_of("A", a_layout, description.transform_a)),
      b(array_of("B", b_layout, description.transform_b)),
      c(array_of("C", c_layout, CUBLAS_OP_N)),
      d(array_of("D", d_layout, CUBLAS_OP_N)),
      bias{"the bias", d.type, d.sizes, {description.bias_batch_stride, 1, 0}, description.bias} {
  REQUIRE(a.sizes[0] == d.sizes[0] && b.sizes[0] == d.sizes[0], "the batch counts differ.");
  REQUIRE(a.sizes[1] == d.sizes[1] && a.sizes[2] == b.sizes[1] && b.sizes[2] == d.sizes[2],
          "op(A) is %ld by %ld and op(B) is %ld by %ld, but D is %ld by %ld.", a.sizes[1],
          a.sizes[2], b.sizes[1], b.sizes[2], d.sizes[1], d.sizes[2]);
  REQUIRE(c.sizes == d.sizes && c.type == d.type && c_layout.order == d_layout.order,
          "C and D differ in shape, type or order.");
  Array one_result{"D", d.type, {d.sizes[1], d.sizes[2]}, {d.strides[1], d.strides[2]}};
  REQUIRE(d.sizes[0] == 1 || d.strides[0] * size_of(d.type) >= one_result.extent(),
          "the matrices of D overlap or interleave.");
  REQUIRE(a.type == b.type && is_documented(description, a.type, d.type),
          "the compute type %d and scale type %d do not go with A, B and D of types %d, %d and %d.",
          description.compute, description.scale, a.type, b.type, d.type);
  REQUIRE(description.epilogue == CUBLASLT_EPILOGUE_DEFAULT ||
              description.epilogue == CUBLASLT_EPILOGUE_BIAS ||
              description.epilogue == CUBLASLT_EPILOGUE_RELU ||
              description.epilogue == CUBLASLT_EPILOGUE_RELU_BIAS,
          "the stand-in does not know the epilogue %d.", description.epilogue);
}

bool Product::is_supported(CUcontext context) const {
  bool is_complex = d.type == CUDA_C_32F || d.type == CUDA_C_64F;
  bool mixed = a.type != d.type;
  if (description.epilogue != CUBLASLT_EPILOGUE_DEFAULT &&
      (is_complex || mixed || row_major_result)) {
    return false;
  }
  if (a.type == CUDA_R_16BF && context->capability.major < 8) return false;
  return std::ranges::all_of(std::array{&a, &b, &c, &d}, [](const Array* it) {
    return std::max({it->sizes[1], it->sizes[2], it->strides[1], it->strides[2]}) <= INT32_MAX;
  });
}

size_t Product::signature() const {
  Sizes facts = {description.compute,
                 description.epilogue,
                 description.transform_a,
                 description.transform_b,
                 a.type,
                 d.type};
  for (const Array* array : {&a, &b, &c, &d}) {
    facts.insert(facts.end(), array->sizes.begin(), array->sizes.end());
    facts.insert(facts.end(), array->strides.begin(), array->strides.end());
  }
  return std::hash<std::string_view>()(
      {reinterpret_cast<const char*>(facts.data()), facts.size() * sizeof(int64_t)});
}

void Product::compute(std::complex<double> alpha, std::complex<double> beta, Rounding inputs,
                      Rounding partial) const {
  with_type(d.type, [&]<class Element>(Element) {
    using T = std::conditional_t<sizeof(Element) == 2, float, Element>;
    compute_in<T>(*this, alpha, beta, inputs, partial);
  });
}

}  // namespace standin
