#include "backend/cuda/memory.hpp"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <string>
#include <utility>

#include "backend/cuda/check.hpp"
#include "backend/cuda/driver.hpp"

namespace millrace {
namespace {

/// Lanes do not wait for the default stream, so this must be over before it returns.
void zero(const Memory& memory) {
  check(cudaMemset(memory.data(), 0, memory.size()), "clearing GPU memory");
  check(cudaStreamSynchronize(nullptr), "clearing GPU memory");
}

class DeviceMemory final : public Memory {
 public:
  explicit DeviceMemory(std::int64_t bytes) {
    void* data = nullptr;
    check(cudaMalloc(&data, bytes), "cannot allocate ", bytes, " bytes of GPU memory");
    data_ = static_cast<std::byte*>(data);
    size_ = bytes;
  }
  ~DeviceMemory() override { cudaFree(data_); }
};

class ManagedMemory final : public Memory {
 public:
  explicit ManagedMemory(std::int64_t bytes) {
    void* data = nullptr;
    check(cudaMallocManaged(&data, bytes), "cannot allocate ", bytes, " bytes of managed memory");
    data_ = static_cast<std::byte*>(data);
    size_ = bytes;
    std::fill_n(data_, size_, std::byte{});
  }
  ~ManagedMemory() override { cudaFree(data_); }
};

class MappedMemory final : public Memory {
 public:
  explicit MappedMemory(std::int64_t bytes) {
    void* data = nullptr;
    check(cudaHostAlloc(&data, bytes, cudaHostAllocMapped), "cannot pin ", bytes, " bytes of host memory");
    data_ = static_cast<std::byte*>(data);
    size_ = bytes;
    std::fill_n(data_, size_, std::byte{});
  }
  ~MappedMemory() override { cudaFreeHost(data_); }
};

class PinnedMemory final : public Memory {
 public:
  PinnedMemory(std::unique_ptr<Memory> pages, std::int64_t bytes, unsigned flags) : pages_(std::move(pages)) {
    data_ = pages_->data();
    size_ = pages_->size();
    check(cudaHostRegister(data_, bytes, flags), "cannot pin ", bytes, " bytes of host memory");
  }
  ~PinnedMemory() override { cudaHostUnregister(data_); }

 private:
  std::unique_ptr<Memory> pages_;
};

class MirroredDeviceMemory final : public Memory {
 public:
  bool map(int device, std::int64_t bytes) {
    CUmemAllocationProp properties{};
    properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    properties.location.id = device;
    std::size_t granule = 0;
    if (!MILLRACE_DRIVER(cuMemGetAllocationGranularity, &granule, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM))
      return false;
    size_ = round_up(bytes, static_cast<std::int64_t>(granule));
    if (!MILLRACE_DRIVER(cuMemAddressReserve, &address_, 2 * size_, 0, 0, 0)) return false;
    data_ = reinterpret_cast<std::byte*>(address_);  // NOLINT(performance-no-int-to-ptr)

    CUmemGenericAllocationHandle handle{};
    if (!MILLRACE_DRIVER(cuMemCreate, &handle, size_, &properties, 0)) return false;
    while (copies_ < 2 && MILLRACE_DRIVER(cuMemMap, address_ + copies_ * size_, size_, 0, handle, 0)) ++copies_;
    MILLRACE_DRIVER(cuMemRelease, handle);  // The mappings keep it alive.
    const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    return copies_ == 2 && MILLRACE_DRIVER(cuMemSetAccess, address_, 2 * size_, &access, 1);
  }

  ~MirroredDeviceMemory() override {
    for (int copy = 0; copy < copies_; ++copy) MILLRACE_DRIVER(cuMemUnmap, address_ + copy * size_, size_);
    if (address_ != 0) MILLRACE_DRIVER(cuMemAddressFree, address_, 2 * size_);
  }

 private:
  CUdeviceptr address_ = 0;
  int copies_ = 0;
};

}  // namespace

bool has_attribute(int device, cudaDeviceAttr attribute) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, attribute, device), "cannot query GPU ", device);
  return value != 0;
}

std::unique_ptr<Memory> allocate_device(std::int64_t bytes) {
  auto memory = std::make_unique<DeviceMemory>(std::max<std::int64_t>(bytes, 1));
  zero(*memory);
  return memory;
}

std::unique_ptr<Memory> allocate_mapped(std::int64_t bytes) { return std::make_unique<MappedMemory>(bytes); }

std::unique_ptr<Memory> allocate_managed(int device, std::int64_t bytes) {
  if (!has_attribute(device, cudaDevAttrConcurrentManagedAccess))
    fail("GPU ", device, " cannot use managed memory while the host does");
  return std::make_unique<ManagedMemory>(bytes);
}

void prefetch_managed(const void* data, std::int64_t bytes, bool to_device, cudaStream_t stream) {
  int device = cudaCpuDeviceId;
  if (to_device) check(cudaGetDevice(&device), "prefetching");
#if CUDART_VERSION >= 13000
  const cudaMemLocation location{to_device ? cudaMemLocationTypeDevice : cudaMemLocationTypeHost, std::max(device, 0)};
  check(cudaMemPrefetchAsync(data, bytes, location, 0, stream), "prefetching");
#else
  check(cudaMemPrefetchAsync(data, bytes, device, stream), "prefetching");
#endif
}

std::unique_ptr<Memory> mirror_device(int device, std::int64_t bytes) {
  auto memory = std::make_unique<MirroredDeviceMemory>();
  if (!memory->map(device, bytes)) return nullptr;
  zero(*memory);
  return memory;
}

bool can_pin_files(int device) {
  // Older kernel modules mark each page that they unpin as changed, so the file would be written to its disk again.
  // The module may be older than the driver's library.
  constexpr long first_clean_release = 580;
  long release = 0;
  std::ifstream version("/proc/driver/nvidia/version");
  for (std::string word; release == 0 && version >> word;) release = std::strtol(word.c_str(), nullptr, 10);
  return release >= first_clean_release && has_attribute(device, cudaDevAttrHostRegisterReadOnlySupported);
}

std::unique_ptr<Memory> pin(std::unique_ptr<Memory> pages, std::int64_t bytes, unsigned flags) {
  return std::make_unique<PinnedMemory>(std::move(pages), bytes, flags);
}

}  // namespace millrace
