// cuDNN's backend descriptors: which attributes each kind has, and what finalising it checks.
#pragma once

#include <map>
#include <memory>

#include "convolutions.h"

struct cudnnContext {
  CUcontext context;
  cudaStream_t stream = nullptr;
};

namespace standin {

extern Handles<cudnnContext> dnn_handles;

struct Descriptor {
  using Name = cudnnBackendAttributeName_t;

  struct Attribute {
    cudnnBackendAttributeType_t type;
    std::string bytes;
    std::shared_ptr<const Descriptor> descriptor;  // a copy, as cuDNN takes one
  };

  void set(Name name, cudnnBackendAttributeType_t type, int64_t count, const void* values);
  cudnnStatus_t finalize();

  template <class T>
  std::vector<T> values(Name name) const {
    const std::string& bytes = attributes.at(name).bytes;
    std::vector<T> result(bytes.size() / sizeof(T));
    memcpy(result.data(), bytes.data(), bytes.size());
    return result;
  }

  template <class T>
  T value(Name name) const {
    return values<T>(name).front();
  }

  const Descriptor& child(Name name) const { return *attributes.at(name).descriptor; }

  cudnnBackendDescriptorType_t kind;
  bool finalized = false;
  std::map<Name, Attribute> attributes;
  // What is known from an operation on, from a graph on, and from an engine on:
  Convolution convolution{};
  CUcontext context = nullptr;
  const Engine* engine = nullptr;
};

extern Handles<Descriptor> descriptors;

const Descriptor& finalized_descriptor(const void* handle, cudnnBackendDescriptorType_t kind);

}  // namespace standin
