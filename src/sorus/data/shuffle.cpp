#include <algorithm>
#include <utility>
#include <vector>

#include "sorus/data/dataset.h"

namespace sorus::data {
namespace {

size_t total_row_bytes(const Block& block) {
  size_t bytes = 0;
  for (const Tensor& column : block.columns) bytes += row_bytes(column);
  return bytes;
}

// Holds a copy of each buffered row: keeping their blocks instead would take several times the
// memory, as a block lives until its last row is drawn.
class Shuffler final : public Cursor {
 public:
  struct Plan {
    Dataset input;
    int64_t buffer_size;
  };

  Shuffler(const Plan& plan, const Epoch& epoch)
      : input_(plan.input.open(epoch.before())), draws_({epoch.seed, epoch.number}) {
    for (Slot slot; std::ssize(slots_) < plan.buffer_size && refill(slot);) {
      slots_.push_back(std::exchange(slot, {}));
    }
    draw();
  }

  Block next(int64_t wanted) override {
    if (slots_.empty()) return {};
    const std::shared_ptr<const Block> model = slots_[drawn_].model;
    Block block = empty_like(*model, std::min(wanted, std::ssize(slots_)));
    int64_t rows = 0;
    for (; rows < block.rows() && slots_[drawn_].model == model; ++rows) {
      Slot& slot = slots_[drawn_];
      const std::byte* from = slot.bytes.data();
      for (const Tensor& column : block.columns) {
        const size_t bytes = row_bytes(column);
        std::copy_n(from, bytes, column.data() + rows * bytes);
        from += bytes;
      }
      if (!refill(slot)) {
        std::swap(slot, slots_.back());
        slots_.pop_back();
      }
      draw();
    }
    Block drawn = take_front(block, rows);
    drawn.file = model->file;
    return drawn;
  }

 private:
  static constexpr int64_t kRowsPerRead = 64;

  struct Slot {
    std::shared_ptr<const Block> model;  // no rows; shared by a run of rows that are alike
    std::vector<std::byte> bytes;        // column after column
  };

  void draw() { drawn_ = draws_.below(slots_.size()); }

  // Overwrites the slot with the next row, if there is one.
  bool refill(Slot& slot) {
    if (incoming_row_ == incoming_.rows()) {
      incoming_ = input_->next(kRowsPerRead);
      incoming_row_ = 0;
      if (incoming_.empty()) return false;
      if (!model_ || !alike(*model_, incoming_) || model_->file != incoming_.file) {
        model_ = std::make_shared<const Block>(
            Block{empty_like(incoming_, 0).columns, incoming_.file, incoming_.contents});
      }
    }
    slot.model = model_;
    slot.bytes.clear();
    slot.bytes.reserve(total_row_bytes(incoming_));
    for (const Tensor& column : incoming_.columns) {
      const size_t bytes = row_bytes(column);
      const std::byte* row = column.data() + incoming_row_ * bytes;
      slot.bytes.insert(slot.bytes.end(), row, row + bytes);
    }
    ++incoming_row_;
    return true;
  }

  std::unique_ptr<Cursor> input_;
  Draws draws_;
  std::vector<Slot> slots_;
  size_t drawn_ = 0;
  Block incoming_;
  int64_t incoming_row_ = 0;
  std::shared_ptr<const Block> model_;
};

}  // namespace

Dataset Dataset::shuffle(int64_t buffer_size) const {
  require_at_least(1, "buffer_size", buffer_size);
  return then<Shuffler>(columns(), {*this, buffer_size});
}

}  // namespace sorus::data
