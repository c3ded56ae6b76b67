#pragma once

// How a function's results and the columns that it did not get make up a stage's columns.

#include <vector>

#include "sorus/data/stage.h"

namespace sorus::data {

// Where a column of the result comes from.
struct Pick {
  bool is_output;
  size_t position;  // among the function's outputs, or else in the stage's input
};

using Picks = std::vector<Pick>;

// Outputs take the places of the inputs if they are as many, and otherwise come first. An output
// hides a column of the same name that the function did not get.
Picks arrange(const Names& columns, const std::vector<size_t>& inputs, const Names& outputs);
Names names_of(const Picks& picks, const Names& columns, const Names& outputs);
// These columns of a block, without copying them.
Block columns_at(const Block& block, const std::vector<size_t>& positions);

}  // namespace sorus::data
