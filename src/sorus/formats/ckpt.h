#pragma once

// MindSpore's `.ckpt` files. docs/checkpoints.md describes the bytes.

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "sorus/core/tensor.h"

namespace sorus::ckpt {

using Value = std::variant<Tensor, std::u32string>;

struct Entry {
  std::string name;
  Value value;
};

struct SaveOptions {
  bool crc = false;
  // A larger tensor is cut into slices, as a protobuf message cannot pass 2 GiB.
  size_t slice_bytes = size_t{512} << 20;
};

// The file appears whole or not at all. Empty tensors are left out: MindSpore cannot read them.
void save(const std::filesystem::path& path, std::span<const Entry> entries,
          const SaveOptions& options = {});

// Every entry, on the host, in the file's order.
std::vector<Entry> load(const std::filesystem::path& path);

// Checks a whole file's structure on opening, and then reads only the values that are asked for.
class Reader {
 public:
  explicit Reader(std::filesystem::path path);

  size_t size() const { return records_.size(); }
  const std::string& name(size_t index) const { return records_.at(index).name; }
  Value read(size_t index);
  // Throws if the file has a checksum that its content does not match.
  void check_crc();

 private:
  struct Extent {
    uint64_t begin = 0;
    uint64_t end = 0;
    uint64_t size() const { return end - begin; }
  };
  struct Field {
    uint64_t number = 0;
    uint64_t integer = 0;
    bool is_bytes = false;
    Extent bytes;
  };
  struct Record {
    std::string name;
    std::string type;
    Dims shape;
    std::vector<Extent> slices;
    uint64_t bytes = 0;
  };

  void scan();
  Record scan_record(Extent message);
  void scan_tensor(Extent message, Record& record);
  void check(Record& record);
  DType dtype_of(const Record& record) const;

  // These two take their item off the front of `rest`.
  Field next_field(Extent& rest);
  uint64_t next_varint(Extent& rest);
  void read_into(Extent extent, char* to);
  std::string read_text(Extent extent);

  [[noreturn]] void overrun(const Extent& rest, uint64_t wanted);
  [[noreturn]] void damaged(const std::string& detail);
  [[noreturn]] void refuse(const std::string& state, const std::string& detail);

  std::filesystem::path path_;
  std::ifstream file_;
  uint64_t file_size_ = 0;
  uint64_t position_ = 0;
  bool has_crc_ = false;
  std::vector<Record> records_;
};

}  // namespace sorus::ckpt
