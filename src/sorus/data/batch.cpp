#include "sorus/core/error.h"
#include "sorus/data/dataset.h"

namespace sorus::data {
namespace {

class Batcher final : public Cursor {
 public:
  struct Plan {
    Dataset input;
    int64_t size;
    bool drop_remainder;
    Place place;
  };

  Batcher(const Plan& plan, const Epoch& epoch) : plan_(plan), input_(plan.input.open(epoch)) {}

  // Asks for a whole batch. If it comes in one block, as it mostly does, nothing is copied.
  Block next(int64_t /*wanted*/) override {
    Blocks parts;
    int64_t rows = 0;
    while (rows < plan_.size) {
      Block part = input_->next(plan_.size - rows);
      if (part.empty()) break;
      if (rows > 0) require_alike(parts[0], part, rows);
      rows += part.rows();
      parts.push_back(std::move(part));
    }
    rows_before_ += rows;
    if (rows == 0 || (plan_.drop_remainder && rows < plan_.size)) return {};
    return stacked(parts.size() == 1 ? parts[0] : join(parts));
  }

 private:
  void require_alike(const Block& first, const Block& later, int64_t later_position) const {
    const Scoped blame(pinned_place(), &plan_.place);
    for (size_t i = 0; i < first.columns.size(); ++i) {
      const Tensor& a = first.columns[i];
      const Tensor& b = later.columns[i];
      if (joinable(first, later, i)) continue;
      throw runtime_error("batch cannot stack the column '", plan_.input.columns()[i],
                          "': its rows differ.")
          .note("Row ", rows_before_, " of this epoch is ", describe_rows(first, i), ", but row ",
                rows_before_ + later_position, " is ", describe_rows(later, i), ".")
          .note(later.file.empty()
                    ? ""
                    : cat("They come from '", first.file, "' and '", later.file, "'."))
          .fix(a.dtype() == b.dtype() ? "resize or pad them to one shape before batch."
                                      : "give them one dtype with TypeCast before batch.");
    }
  }

  const Plan& plan_;
  std::unique_ptr<Cursor> input_;
  int64_t rows_before_ = 0;
};

}  // namespace

Dataset Dataset::batch(int64_t batch_size, bool drop_remainder) const {
  require_at_least(1, "batch_size", batch_size);
  return then<Batcher>(columns(), {*this, batch_size, drop_remainder, here()}, [=](Length all) {
    const bool has_remainder = !drop_remainder && all.rows % batch_size != 0;
    return Length{all.rows / batch_size + (has_remainder ? 1 : 0), all.is_endless};
  });
}

}  // namespace sorus::data
