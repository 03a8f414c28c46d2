#include "probe/measurements.hpp"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <filesystem>
#include <millrace/stage/error.hpp>
#include <utility>

#include "backend/gpu_module.hpp"
#include "backend/machine.hpp"
#include "plan/file_access.hpp"
#include "probe/rate.hpp"
#include "probe/scratch.hpp"
#include "registry/registry.hpp"
#include "runtime/files/mapped_copier.hpp"

namespace millrace {
namespace {

using namespace std::chrono_literals;

constexpr std::int64_t host_copy_bytes = 1 << 20;

/// Copies that walk through two buffers, so that no cache holds them.
struct CopyPath {
  Queue* queue;
  const Memory* to;
  const Memory* from;
  std::int64_t offset = 0;

  std::int64_t pass(std::int64_t bytes) {
    const std::int64_t count = std::clamp<std::int64_t>(from->size() / bytes, 1, 16);
    for (std::int64_t i = 0; i < count; ++i, offset = (offset + bytes) % from->size())
      queue->copy(to->data() + offset, from->data() + offset, bytes);
    queue->finish();
    return count * bytes;
  }
};

double rate_each_way(Backend& backend, std::vector<CopyPath> paths, std::int64_t bytes) {
  const int count = static_cast<int>(paths.size());
  for (CopyPath& path : paths) path.pass(bytes);
  const auto step = [&](int thread) {
    backend.attach();
    return paths[thread].pass(bytes);
  };
  return rate_of(count, 20ms, step) / count;
}

/// Returns null, and sets `reason`, if it cannot be written.
std::unique_ptr<ScratchFile> cached_file(const Memory& content, std::string& reason) {
  try {
    const std::filesystem::path folder = std::filesystem::temp_directory_path();
    auto file = std::make_unique<ScratchFile>(folder);
    if (std::cmp_less(std::filesystem::space(folder).available, 2 * content.size())) {
      reason = text("the disk of '", folder.string(), "' is nearly full; set TMPDIR to another");
      return nullptr;
    }
    file->write(content.data(), content.size(), 0);
    return file;
  } catch (const std::system_error& refusal) {
    reason = "a temporary file cannot be written: " + refusal.code().message();
    return nullptr;
  }
}

void measure_host(Measurements& measured) {
  const std::int64_t pieces = std::clamp<std::int64_t>(measured.host_bytes / 8 / host_copy_bytes, 1, 1024);
  const std::unique_ptr<Memory> content = randomised(map_pages(pieces * host_copy_bytes));
  const std::unique_ptr<ScratchFile> file = cached_file(*content, measured.no_file_reason);
  const int most = std::min(measured.cores, 64);
  const std::unique_ptr<Memory> destination = randomised(map_pages(most * host_copy_bytes));
  std::atomic<std::int64_t> next = 0;
  const auto copy = [&](int thread) {
    std::memcpy(destination->data() + thread * host_copy_bytes, content->data() + next++ % pieces * host_copy_bytes,
                host_copy_bytes);
    return host_copy_bytes;
  };
  const auto read = [&](int thread) {
    return file->read(destination->data() + thread * host_copy_bytes, host_copy_bytes,
                      next++ % pieces * host_copy_bytes);
  };
  MappedCopier copier(!is_large_cache(shared_cache_bytes()));
  struct stat status{};
  if (file) fstat(file->descriptor(), &status);
  const auto map = [&](int thread) {
    const FileRead piece{destination->data() + thread * host_copy_bytes, host_copy_bytes, file->descriptor(),
                         next++ % pieces * host_copy_bytes};
    return copier.copy(piece, status) ? host_copy_bytes : 0;
  };
  for (int threads = 1; measured.host.empty() || measured.host.back().threads < most;
       threads = std::min(2 * threads, most))
    measured.host.push_back({threads, rate_of(threads, 100ms, copy), file ? rate_of(threads, 100ms, read) : 0,
                             file ? rate_of(threads, 100ms, map) : 0});
}

PciLink read_link(const std::string& bus_id) {
  const auto number = [&](const char* name) { return std::strtod(pci_attribute(bus_id, name).c_str(), nullptr); };
  // A virtual bus may claim 63 or 255 lanes.
  const auto lanes = [&](const char* name) { return number(name) <= 32 ? static_cast<int>(number(name)) : 0; };
  return {number("current_link_speed"), lanes("current_link_width"), number("max_link_speed"), lanes("max_link_width")};
}

}  // namespace

void measure_transfers(Backend& backend, std::int64_t max_bytes, GpuMeasurements& measured) {
  using Pair = std::array<std::unique_ptr<Memory>, 2>;
  backend.attach();
  const auto on_host = [&](MemorySpace space) {
    return Pair{randomised(backend.allocate(space, max_bytes)), randomised(backend.allocate(space, max_bytes))};
  };
  const Pair device{backend.allocate(MemorySpace::device, max_bytes), backend.allocate(MemorySpace::device, max_bytes)};
  const Pair pageable = on_host(MemorySpace::host);
  Pair pinned;
  try {
    pinned = on_host(MemorySpace::pinned);
  } catch (const std::runtime_error& refusal) {
    measured.pin_error = refusal.what();
  }
  const std::array queues{backend.make_queue(), backend.make_queue()};
  CopyPath{queues[0].get(), device[1].get(), pageable[1].get()}.pass(max_bytes);
  for (std::int64_t bytes = 1 << 10; bytes <= max_bytes; bytes *= 4) {
    const auto across = [&](const Pair& host) {
      if (!host[0]) return LinkRates{};
      const CopyPath up{queues[0].get(), device[0].get(), host[0].get()};
      const CopyPath down{queues[1].get(), host[1].get(), device[1].get()};
      return LinkRates{rate_each_way(backend, {up}, bytes), rate_each_way(backend, {down}, bytes),
                       rate_each_way(backend, {up, down}, bytes)};
    };
    measured.transfers.push_back(
        {bytes, across(pinned), across(pageable),
         rate_each_way(backend, {{queues[0].get(), device[0].get(), device[1].get()}}, bytes)});
  }
}

Measurements measure_machine(int device, const std::optional<std::string>& folder) {
  const ResourceLimits limits = read_resource_limits();
  Measurements measured{cpu_name(), limits.cores, limits.bytes};
  if (folder) measured.folder = measure_folder(*folder, limits.cores, limits.bytes);
  measure_host(measured);
  try {
    const GpuModule& cuda = load_cuda(library_dir());
    const GpuInfo facts = cuda.describe(device);
    GpuMeasurements gpu{facts.name};
    measure_transfers(*cuda.open(device), 64 << 20, gpu);
    // Only now, since an idle link slows down.
    gpu.link = read_link(facts.bus_id);
    measured.gpu = gpu;
  } catch (const std::runtime_error& reason) {
    measured.no_gpu_reason = reason.what();
  }
  return measured;
}

}  // namespace millrace
