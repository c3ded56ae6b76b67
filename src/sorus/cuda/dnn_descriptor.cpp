#include "sorus/cuda/dnn_descriptor.h"

#include <algorithm>
#include <array>

namespace sorus::cuda::dnn {

std::string take_reasons() {
  std::array<char, 400> text{};
  cudnn().cudnnGetLastErrorString(text.data(), text.size() - 1);
  std::ranges::replace(text, '\n', ' ');
  std::string reasons = text.data();
  reasons.erase(reasons.find_last_not_of(' ') + 1);
  return reasons;
}

bool is_supported(int status) {
  // The thousands give a status's category.
  if (status / 1000 == api::kDnnNotSupported / 1000) return false;
  require(status);
  return true;
}

Descriptor::Descriptor(int kind) {
  api::DnnDescriptor created = nullptr;
  require(cudnn().cudnnBackendCreateDescriptor(kind, &created));
  handle_.reset(created);
}

// cuDNN fills in descriptors that the caller has created.
std::vector<Descriptor> Descriptor::get_descriptors(int attribute, int kind, int64_t most) const {
  if (most == 0) return {};
  std::vector<Descriptor> descriptors;
  std::vector<api::DnnDescriptor> handles(most);
  for (api::DnnDescriptor& it : handles) it = descriptors.emplace_back(kind).handle();
  descriptors.resize(std::min(most, get(attribute, api::kTypeDescriptor, std::span(handles))));
  return descriptors;
}

}  // namespace sorus::cuda::dnn
