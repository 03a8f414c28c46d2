// The kinds of memory that the CUDA back end allocates.
#pragma once

#include <cuda_runtime_api.h>

#include "memory/memory.hpp"

namespace millrace {

bool has_attribute(int device, cudaDeviceAttr attribute);

std::unique_ptr<Memory> allocate_device(std::int64_t bytes);

/// Pinned memory that kernels can reach by its host address, which not every GPU can do with pin().
std::unique_ptr<Memory> allocate_mapped(std::int64_t bytes);

/// Refused on a GPU that cannot share such memory with the host while its kernels run.
std::unique_ptr<Memory> allocate_managed(int device, std::int64_t bytes);
void prefetch_managed(const void* data, std::int64_t bytes, bool to_device, cudaStream_t stream);

/// Mapped twice in a row; null if the driver cannot do that.
std::unique_ptr<Memory> mirror_device(int device, std::int64_t bytes);

/// Whether a read-only mapping of a file can be pinned, and is left as it was.
bool can_pin_files(int device);

/// Pins the first `bytes` of host pages for as long as the result lives.
std::unique_ptr<Memory> pin(std::unique_ptr<Memory> pages, std::int64_t bytes, unsigned flags = cudaHostRegisterMapped);

}  // namespace millrace
