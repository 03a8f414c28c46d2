// The CUDA back end: queues are streams, and events and graphs are CUDA's own.
#include <millrace/millrace.h>
#include <nvtx3/nvToolsExt.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <optional>
#include <shared_mutex>

#include "backend/cuda/check.hpp"
#include "backend/cuda/driver.hpp"
#include "backend/cuda/memory.hpp"
#include "backend/gpu_module.hpp"

namespace millrace {
namespace {

/// CUDA refuses to synchronise a device while any thread captures on it, as another pipeline's may.
std::shared_mutex capturing;

void synchronise_device() {
  const std::shared_lock lock(capturing);
  check(cudaDeviceSynchronize(), "GPU fault");
}

bool is_done(cudaError_t status) {
  if (status != cudaErrorNotReady) check(status, "GPU fault");
  return status == cudaSuccess;
}

class CudaGraph final : public Graph {
 public:
  CudaGraph(cudaGraph_t graph, cudaStream_t stream) {
    check(cudaGraphInstantiate(&graph_, graph, 0), "making a graph");
    if (cudaGraphUpload(graph_, stream) != cudaSuccess) cudaGetLastError();  // Its first launch then does that.
  }
  CudaGraph(const CudaGraph&) = delete;
  CudaGraph& operator=(const CudaGraph&) = delete;
  ~CudaGraph() override { cudaGraphExecDestroy(graph_); }

  static cudaGraphExec_t of(Graph& graph) { return static_cast<CudaGraph&>(graph).graph_; }

 private:
  cudaGraphExec_t graph_ = nullptr;
};

class CudaEvent final : public Event {
 public:
  explicit CudaEvent(bool timed) {
    check(cudaEventCreateWithFlags(&event_, timed ? cudaEventDefault : cudaEventDisableTiming), "creating an event");
  }
  CudaEvent(const CudaEvent&) = delete;
  CudaEvent& operator=(const CudaEvent&) = delete;
  ~CudaEvent() override { cudaEventDestroy(event_); }

  static cudaEvent_t of(Event& event) { return static_cast<CudaEvent&>(event).event_; }

  bool done() override { return is_done(cudaEventQuery(event_)); }

  double seconds_since(Event& earlier) override {
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, of(earlier), event_), "reading an event's time");
    return milliseconds * 1e-3;
  }

 private:
  cudaEvent_t event_ = nullptr;
};

class CudaQueue final : public Queue {
 public:
  CudaQueue() { check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), "creating a stream"); }
  CudaQueue(const CudaQueue&) = delete;
  CudaQueue& operator=(const CudaQueue&) = delete;
  ~CudaQueue() override { cudaStreamDestroy(stream_); }

  void launch(Work& work) override { work.run(stream_); }
  void copy(void* to, const void* from, std::int64_t bytes) override {
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_), "copying");
  }
  void fill(void* to, int byte, std::int64_t bytes) override {
    check(cudaMemsetAsync(to, byte, bytes, stream_), "filling");
  }
  void record(Event& event) override { check(cudaEventRecord(CudaEvent::of(event), stream_), "GPU fault"); }
  void wait(Event& event) override { check(cudaStreamWaitEvent(stream_, CudaEvent::of(event), 0), "GPU fault"); }
  bool is_idle() override { return is_done(cudaStreamQuery(stream_)); }
  void finish() override { check(cudaStreamSynchronize(stream_), "GPU fault"); }

  std::unique_ptr<Graph> capture(const std::function<void()>& body) override {
    const std::scoped_lock lock(capturing);
    check(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeThreadLocal), "recording a graph");
    std::exception_ptr failure;
    try {
      body();
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
    cudaGraph_t graph = nullptr;
    check(cudaStreamEndCapture(stream_, &graph), "recording a graph");
    const std::unique_ptr<CUgraph_st, cudaError_t (*)(cudaGraph_t)> owner(graph, cudaGraphDestroy);
    if (failure) std::rethrow_exception(failure);
    return std::make_unique<CudaGraph>(graph, stream_);
  }
  void replay(Graph& graph) override { check(cudaGraphLaunch(CudaGraph::of(graph), stream_), "GPU fault"); }
  void prefetch(const void* data, std::int64_t bytes, bool to_device) override {
    prefetch_managed(data, bytes, to_device, stream_);
  }

  void write_word(std::uint32_t* word, std::uint32_t value) override {
    static auto* const write = find_in_driver<decltype(cuStreamWriteValue32)>("cuStreamWriteValue32");
    if (write != nullptr) write(stream_, reinterpret_cast<CUdeviceptr>(word), value, CU_STREAM_WRITE_VALUE_DEFAULT);
  }

  void* stream() override { return stream_; }
  void wait_for_stream(void* stream) override {
    if (stream == stream_) return;
    if (stream == MR_ANY_STREAM) return synchronise_device();
    if (!link_) link_.emplace(false);
    check(cudaEventRecord(CudaEvent::of(*link_), static_cast<cudaStream_t>(stream)), "cannot follow the loan's stream");
    wait(*link_);
  }

 private:
  cudaStream_t stream_ = nullptr;
  std::optional<CudaEvent> link_;
};

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(int device) : device_(device) {}

  void attach() override { check(cudaSetDevice(device_), "cannot use GPU ", device_); }

  void run_attached(const std::function<void()>& body) override {
    // cudaSetDevice cannot restore the thread's device: it would make a context on GPU 0 for a thread that had none.
    struct Restorer {
      CUcontext context = nullptr;
      ~Restorer() { MILLRACE_DRIVER(cuCtxSetCurrent, context); }
    } before;
    MILLRACE_DRIVER(cuCtxGetCurrent, &before.context);
    Backend::run_attached(body);
  }

  std::unique_ptr<Memory> allocate(MemorySpace space, std::int64_t bytes) override {
    if (space == MemorySpace::device) return allocate_device(bytes);
    if (space == MemorySpace::managed) return allocate_managed(device_, bytes);
    if (space == MemorySpace::mapped) return allocate_mapped(bytes);
    // Registering huge pages is several times quicker than cudaHostAlloc.
    std::unique_ptr<Memory> pages = map_pages(bytes);
    const std::int64_t size = pages->size();
    return space == MemorySpace::pinned ? pin(std::move(pages), size) : std::move(pages);
  }

  std::unique_ptr<Memory> mirror(MemorySpace space, std::int64_t bytes, std::int64_t reach) override {
    if (space == MemorySpace::device) return mirror_device(device_, bytes);
    if (space == MemorySpace::managed ||
        (space == MemorySpace::mapped && !has_attribute(device_, cudaDevAttrCanUseHostPointerForRegisteredMem)))
      return nullptr;
    std::unique_ptr<Memory> pages = map_mirrored_pages(bytes);
    if (space == MemorySpace::host || !pages) return pages;
    const std::int64_t used = pages->size() + std::min(pages->size(), round_up(reach, getpagesize()));
    try {
      return pin(std::move(pages), used);
    } catch (const std::runtime_error&) {
      return nullptr;  // Plain pages may still be pinned; if not, that failure is reported.
    }
  }

  std::unique_ptr<Memory> pin_read_only(std::unique_ptr<Memory> pages) override {
    const std::int64_t size = pages->size();
    return pin(std::move(pages), size, cudaHostRegisterReadOnly);
  }

  std::unique_ptr<Queue> make_queue() override { return std::make_unique<CudaQueue>(); }
  std::unique_ptr<Event> make_event(bool timed) override { return std::make_unique<CudaEvent>(timed); }
  void finish() override { synchronise_device(); }
  std::int64_t free_bytes() override {
    std::size_t free = 0;
    std::size_t all = 0;
    check(cudaMemGetInfo(&free, &all), "cannot query GPU ", device_);
    return static_cast<std::int64_t>(free);
  }
  void begin_range(const char* name) override { nvtxRangePushA(name); }
  void end_range() override { nvtxRangePop(); }

 private:
  int device_;
};

int count_devices() {
  int count = 0;
  check(cudaGetDeviceCount(&count), "CUDA finds no GPU");
  return std::max(count, 1);
}

GpuInfo describe(int device) {
  const int count = count_devices();
  if (device >= count) fail("there is no GPU ", device, ": this machine has ", count, ", numbered from 0");
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, device), "cannot query GPU ", device);
  std::array<char, 32> bus_id{};
  std::snprintf(bus_id.data(), bus_id.size(), "%04x:%02x:%02x.0", properties.pciDomainID, properties.pciBusID,
                properties.pciDeviceID);
  int driver = 0;
  check(cudaDriverGetVersion(&driver), "cannot query the NVIDIA driver");
  return {properties.name,
          static_cast<std::int64_t>(properties.totalGlobalMem),
          bus_id.data(),
          10 * properties.major + properties.minor,
          driver >= CUDART_VERSION,
          can_pin_files(device)};
}

std::unique_ptr<Backend> open_backend(int device) { return std::make_unique<CudaBackend>(device); }

}  // namespace
}  // namespace millrace

extern "C" __attribute__((visibility("default")))
const millrace::GpuModule millrace_gpu_module{millrace::describe, millrace::open_backend, millrace::count_devices};
