#include "sorus/data/source.h"

#include <algorithm>
#include <forward_list>
#include <numeric>
#include <utility>
#include <vector>

#include "sorus/core/error.h"
#include "sorus/data/dataset.h"

namespace sorus::data {
namespace {

void gather(const Tensor& column, std::span<const int64_t> indices, std::byte* out) {
  constexpr size_t kCacheLine = 64;
  constexpr size_t kRowsAhead = 2;
  constexpr size_t kMostBytesAhead = 1024;  // along a longer row, the hardware takes over
  const size_t bytes = row_bytes(column);
  const std::byte* rows = column.data();
  for (size_t i = 0; i < indices.size(); ++i) {
    if (i + kRowsAhead < indices.size()) {
      const std::byte* later = rows + indices[i + kRowsAhead] * bytes;
      for (size_t at = 0; at < std::min(bytes, kMostBytesAhead); at += kCacheLine) {
        __builtin_prefetch(later + at);
      }
    }
    out = std::copy_n(rows + indices[i] * bytes, bytes, out);
  }
}

class TensorSource final : public Source {
 public:
  TensorSource(Names names, Block all) : names_(std::move(names)), all_(std::move(all)) {
    for (const Tensor& column : all_.columns) anchors_.emplace_front(column.storage());
  }

  Names columns() const override { return names_; }
  int64_t size() const override { return all_.rows(); }
  Block read(std::span<const int64_t> indices) const override {
    Block block = empty_like(all_, std::ssize(indices));
    for (size_t i = 0; i < names_.size(); ++i) {
      gather(all_.columns[i], indices, block.columns[i].data());
    }
    return block;
  }

 private:
  Names names_;
  Block all_;
  std::forward_list<Storage::Anchor> anchors_;  // their owner may also use them on the GPU
};

int64_t sample_count(int64_t size, const Sampling& sampling) {
  const int64_t share = size == 0 ? 0 : (size - 1) / sampling.num_shards + 1;
  return sampling.num_samples == 0 ? share : std::min(share, sampling.num_samples);
}

std::vector<int64_t> sample(int64_t size, const Sampling& sampling, const Epoch& epoch) {
  std::vector<int64_t> order(size);
  std::iota(order.begin(), order.end(), 0);
  if (sampling.shuffle) {
    Draws draws({sampling.num_shards > 1 ? epoch.shard_seed : epoch.seed, epoch.number});
    for (int64_t left = size; left > 1; --left)
      std::swap(order[left - 1], order[draws.below(left)]);
  }
  std::vector<int64_t> share(sample_count(size, sampling));
  for (int64_t i = 0; i < std::ssize(share); ++i) {
    share[i] = order[(i * sampling.num_shards + sampling.shard_id) % size];
  }
  return share;
}

class Sampler final : public Cursor {
 public:
  struct Plan {
    std::shared_ptr<const Source> source;
    Sampling sampling;
  };

  Sampler(const Plan& plan, const Epoch& epoch)
      : source_(*plan.source),
        epoch_(epoch),
        order_(sample(source_.size(), plan.sampling, epoch)),
        unread_(order_) {}

  Block next(int64_t wanted) override {
    epoch_.throw_if_cancelled();
    if (unread_.empty()) return {};
    Block block = source_.read(unread_.first(std::min(wanted, std::ssize(unread_))));
    unread_ = unread_.subspan(block.rows());
    return block;
  }

 private:
  const Source& source_;
  Epoch epoch_;
  std::vector<int64_t> order_;
  std::span<const int64_t> unread_;
};

}  // namespace

std::shared_ptr<const Source> tensor_source(Names names, Tensors columns) {
  if (names.empty() || names.size() != columns.size()) {
    throw value_error("A source got ", names.size(), " names for ", columns.size(), " tensors.")
        .fix("give one or more tensors, and a name for each.");
  }
  for (size_t i = 0; i < names.size(); ++i) {
    const Tensor& column = columns[i];
    if (column.rank() == 0 || column.size(0) != columns[0].size(0)) {
      throw value_error("The column '", names[i], "' has shape ", column.shape(),
                        ", and the first column ", columns[0].shape(), ".")
          .fix("give all columns a first axis of the same size: the number of rows.");
    }
    if (!column.is_contiguous() || !column.device().is_cpu()) {
      throw value_error("The column '", names[i], "' is not a contiguous tensor on the CPU.")
          .fix("copy it to the CPU first.");
    }
  }
  return std::make_shared<TensorSource>(std::move(names), Block{std::move(columns)});
}

Dataset::Dataset(const std::shared_ptr<const Source>& source, const Sampling& sampling) {
  require_at_least(1, "num_shards", sampling.num_shards);
  require_at_least(0, "num_samples", sampling.num_samples);
  if (sampling.shard_id < 0 || sampling.shard_id >= sampling.num_shards) {
    throw value_error("shard_id is ", sampling.shard_id, ", but num_shards is ",
                      sampling.num_shards, ".")
        .fix("use a shard_id from 0 to ", sampling.num_shards - 1, ".");
  }
  *this =
      of<Sampler>(source->columns(), {sample_count(source->size(), sampling)}, {source, sampling});
}

}  // namespace sorus::data
