#include "backend/cpu.hpp"

#include <chrono>
#include <cstring>

namespace millrace {
namespace {

struct CpuEvent final : Event {
  std::chrono::steady_clock::time_point time;

  bool done() override { return true; }
  double seconds_since(Event& earlier) override {
    return std::chrono::duration<double>(time - static_cast<CpuEvent&>(earlier).time).count();
  }
};

struct CpuQueue final : Queue {
  void launch(Work& work) override { work.run(nullptr); }
  void copy(void* to, const void* from, std::int64_t bytes) override { std::memcpy(to, from, bytes); }
  void fill(void* to, int byte, std::int64_t bytes) override { std::memset(to, byte, bytes); }
  void record(Event& event) override { static_cast<CpuEvent&>(event).time = std::chrono::steady_clock::now(); }
  void wait(Event& /*event*/) override {}
  bool is_idle() override { return true; }
  void finish() override {}
};

struct CpuBackend final : Backend {
  void attach() override {}
  std::unique_ptr<Memory> allocate(MemorySpace /*space*/, std::int64_t bytes) override { return map_pages(bytes); }
  std::unique_ptr<Memory> mirror(MemorySpace /*space*/, std::int64_t bytes, std::int64_t /*reach*/) override {
    return map_mirrored_pages(bytes);
  }
  std::unique_ptr<Queue> make_queue() override { return std::make_unique<CpuQueue>(); }
  std::unique_ptr<Event> make_event(bool /*timed*/) override { return std::make_unique<CpuEvent>(); }
  void finish() override {}
};

}  // namespace

Backend& cpu_backend() {
  static CpuBackend backend;
  return backend;
}

}  // namespace millrace
