#include <oneapi/dnnl/dnnl_common.h>

#include "sorus/core/text.h"
#include "sorus/cpu/runtime.h"

namespace sorus::cpu {

std::optional<std::string> onednn_version() {
  const dnnl_version_t* version = dnnl_version();
  return cat(version->major, ".", version->minor, ".", version->patch);
}

}  // namespace sorus::cpu
