#pragma once

// Everything a C++ program needs to compute and differentiate. The engine itself never includes it.

#include "sorus/autodiff/grad.h"
#include "sorus/core/error.h"
#include "sorus/ops/binary.h"
#include "sorus/ops/conv.h"
#include "sorus/ops/copy.h"
#include "sorus/ops/creation.h"
#include "sorus/ops/gather.h"
#include "sorus/ops/join.h"
#include "sorus/ops/loss.h"
#include "sorus/ops/matmul.h"
#include "sorus/ops/norm.h"
#include "sorus/ops/optimizer.h"
#include "sorus/ops/pool.h"
#include "sorus/ops/random.h"
#include "sorus/ops/reduce.h"
#include "sorus/ops/softmax.h"
#include "sorus/ops/subscript.h"
#include "sorus/ops/unary.h"
#include "sorus/ops/view.h"
#include "sorus/ops/write.h"
