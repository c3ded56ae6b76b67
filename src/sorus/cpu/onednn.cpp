#include "sorus/core/text.h"
#include "sorus/cpu/runtime.h"

#ifdef SORUS_WITH_ONEDNN
#include <oneapi/dnnl/dnnl_common.h>
#endif

namespace sorus::cpu {

std::optional<std::string> onednn_version() {
#ifdef SORUS_WITH_ONEDNN
  const dnnl_version_t* version = dnnl_version();
  return cat(version->major, ".", version->minor, ".", version->patch);
#else
  return std::nullopt;
#endif
}

}  // namespace sorus::cpu
