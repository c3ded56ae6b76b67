#pragma once

// The idx format of MNIST: the bytes 0, 0, a type code and the rank, then a big-endian 32-bit size
// for each axis, then the elements.

#include <cstddef>
#include <filesystem>
#include <functional>
#include <span>

#include "sorus/core/tensor.h"

namespace sorus::formats {

// Fills the buffer with a stream's next bytes and returns their number, which is less only at the
// end of the stream.
using ReadBytes = std::function<size_t(std::span<std::byte> buffer)>;
// Opens the contents of a gzip file. The engine has no decompressor; its host may lend one.
using Gunzip = std::function<ReadBytes(const std::filesystem::path& file)>;

bool is_named_gzip(const std::filesystem::path& file);

// Reads a file that must hold a uint8 tensor of this rank, with no axis empty. Nothing is allocated
// or unpacked beyond the size in its header, which is first checked against the size of the file.
Tensor read_idx(const std::filesystem::path& file, size_t rank, const Gunzip& gunzip = {});

}  // namespace sorus::formats
