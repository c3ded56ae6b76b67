#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace sorus {

enum class DType : uint8_t {
  Bool,
  Int8,
  Int16,
  Int32,
  Int64,
  UInt8,
  UInt16,
  UInt32,
  UInt64,
  Float16,
  BFloat16,
  Float32,
  Float64,
  Complex64,
  Complex128,
};

// In the order of promotion: mixing two kinds gives the later one.
enum class Kind : uint8_t { Bool, Integer, Float, Complex };

struct DTypeInfo {
  std::string_view name;   // "float32": messages and NumPy
  std::string_view title;  // "Float32": printed tensors and checkpoints
  uint8_t size;
  Kind kind;
};

inline constexpr std::array<DTypeInfo, 15> kDTypes{{
    {"bool", "Bool", 1, Kind::Bool},
    {"int8", "Int8", 1, Kind::Integer},
    {"int16", "Int16", 2, Kind::Integer},
    {"int32", "Int32", 4, Kind::Integer},
    {"int64", "Int64", 8, Kind::Integer},
    {"uint8", "UInt8", 1, Kind::Integer},
    {"uint16", "UInt16", 2, Kind::Integer},
    {"uint32", "UInt32", 4, Kind::Integer},
    {"uint64", "UInt64", 8, Kind::Integer},
    {"float16", "Float16", 2, Kind::Float},
    {"bfloat16", "BFloat16", 2, Kind::Float},
    {"float32", "Float32", 4, Kind::Float},
    {"float64", "Float64", 8, Kind::Float},
    {"complex64", "Complex64", 8, Kind::Complex},
    {"complex128", "Complex128", 16, Kind::Complex},
}};

constexpr const DTypeInfo& info(DType dtype) { return kDTypes[static_cast<size_t>(dtype)]; }
constexpr std::string_view to_text(DType dtype) { return info(dtype).name; }
constexpr int64_t size_of(DType dtype) { return info(dtype).size; }
constexpr Kind kind_of(DType dtype) { return info(dtype).kind; }
constexpr bool is_integer(DType dtype) { return kind_of(dtype) == Kind::Integer; }
constexpr bool is_float(DType dtype) { return kind_of(dtype) == Kind::Float; }
constexpr bool is_complex(DType dtype) { return kind_of(dtype) == Kind::Complex; }
constexpr bool is_inexact(DType dtype) { return kind_of(dtype) >= Kind::Float; }
constexpr bool is_half(DType dtype) { return is_float(dtype) && size_of(dtype) == 2; }
constexpr bool is_unsigned(DType dtype) { return dtype >= DType::UInt8 && dtype <= DType::UInt64; }

// The dtype of a complex dtype's parts; any other dtype is returned as it is.
constexpr DType real_dtype(DType dtype) {
  if (!is_complex(dtype)) return dtype;
  return dtype == DType::Complex64 ? DType::Float32 : DType::Float64;
}

// The dtype of an operation on two tensors. Throws if no integer holds both (uint64 with int64).
DType promote(DType a, DType b);

// The dtype of an operation on a tensor and a plain number: the tensor's wins within a kind.
DType promote(DType tensor, Kind number);

}  // namespace sorus
