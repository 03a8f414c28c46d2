#pragma once

#include <millrace/plugin.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <millrace/stage/stream.hpp>
#include <string>
#include <vector>

namespace millrace {

/// What a stage may ask of the host at any time. It can be copied and kept.
class Host {
 public:
  Host() = default;
  explicit Host(const mr_host* host) : host_(host) {}

  void debug(const std::string& message) const { host_->log(host_, MR_LOG_DEBUG, message.c_str()); }
  void info(const std::string& message) const { host_->log(host_, MR_LOG_INFO, message.c_str()); }
  void warn(const std::string& message) const { host_->log(host_, MR_LOG_WARNING, message.c_str()); }
  /// Has code 0 if the text names no dtype.
  Dtype parse_dtype(const std::string& name) const { return {host_->parse_dtype(host_, name.c_str())}; }

  /// In process: see mr_mark.
  void mark_gap(std::int64_t position, std::int64_t frames, int output = 0) const {
    mark({MR_MARK_SIZE, MR_MARK_GAP, position, frames, 0, 0, 0}, output);
  }
  void mark_capture(std::int64_t position, std::int64_t time_ns, double frame_rate, double center_frequency,
                    int output = 0) const {
    mark({MR_MARK_SIZE, MR_MARK_CAPTURE, position, 0, time_ns, frame_rate, center_frequency}, output);
  }

  /// In a long call that is getting on, so that the watchdog does not name it.
  void alive() const { host_->alive(host_); }
  /// In process: see mr_spectrum.
  void show(const mr_spectrum& row) const {
    if (host_->show(host_, &row) != MR_OK) fail("cannot show a spectrum");
  }

 protected:
  const mr_host* host_ = nullptr;

 private:
  void mark(const mr_mark& mark, int output) const {
    if (host_->mark(host_, output, &mark) != MR_OK) fail("cannot mark the stream");
  }
};

// NOLINTNEXTLINE(performance-enum-size): clang-tidy misreads this in CUDA files.
enum class Tail : std::uint8_t { drop = MR_TAIL_DROP, keep = MR_TAIL_KEEP, trim = MR_TAIL_TRIM };

/// The argument of a stage's configure. See mr_setup for what the settings mean.
class Setup : public Host {
 public:
  Setup(const mr_host* host, mr_setup& abi) : Host(host), abi_(abi) {}

  int inputs() const { return static_cast<int>(abi_.input_count); }

  Stream input(int index = 0) const {
    if (index >= inputs()) fail("the stage asked for input ", index, " of ", inputs());
    return detail::from_abi(*abi_.inputs[index]);
  }

  /// What the output is so far.
  Stream output(int index = 0) const { return detail::from_abi(output_abi(index)); }
  void output(const Stream& stream, int index = 0) { detail::to_abi(stream, output_abi(index)); }

  /// Puts another stage in front of an input, and returns what that input then is.
  Stream insert(const std::string& type, const std::string& params, int index = 0) {
    if (host_->insert(host_, index, type.c_str(), params.c_str()) != MR_OK) fail("cannot insert ", type);
    return input(index);
  }

  /// The input as `dtype`, with a convert stage in front if it is anything else.
  Stream input_as(Dtype dtype, int index = 0) {
    return input(index).dtype == dtype ? input(index) : insert("convert", text("{to: ", dtype, "}"), index);
  }

  /// The stage writes an output in a form of its own, which a stage of `type` decodes. See mr_host.encode.
  void encode(std::int64_t frame_bytes, const std::string& type, const std::string& params, int index = 0) {
    if (host_->encode(host_, index, frame_bytes, type.c_str(), params.c_str()) != MR_OK) fail("cannot use ", type);
  }

  /// Something found out about the input, for users to see.
  void fact(const std::string& name, const std::string& value) { host_->fact(host_, name.c_str(), value.c_str()); }

  /// The stage does exactly what a stage of type `operation` does, so a neighbour may do it instead. See
  /// mr_host.declare.
  void declare(const std::string& operation, const std::string& params = "") {
    if (host_->declare(host_, operation.c_str(), params.c_str()) != MR_OK) fail("cannot declare ", operation);
  }

  Setup& steps(std::int64_t consume, std::int64_t produce) {
    abi_.consume = consume;
    abi_.produce = produce;
    return *this;
  }
  Setup& window(std::int64_t frames, std::int64_t lead = 0) {
    abi_.window = frames;
    abi_.lead = lead;
    return *this;
  }
  Setup& tail(Tail policy) {
    abi_.tail = static_cast<std::uint32_t>(policy);
    return *this;
  }
  Setup& scratch(std::int64_t bytes, std::int64_t bytes_per_step = 0) {
    abi_.scratch_bytes = bytes;
    abi_.scratch_bytes_per_step = bytes_per_step;
    return *this;
  }
  Setup& room(std::int64_t frames) {
    abi_.room = frames;
    return *this;
  }
  Setup& stateless() { return flag(MR_STATELESS); }
  Setup& replayable() { return flag(MR_STATELESS | MR_REPLAYABLE); }
  Setup& variable() { return flag(MR_VARIABLE); }
  Setup& accumulates() { return flag(MR_ACCUMULATES); }
  Setup& ticks() { return flag(MR_TICKS); }
  Setup& splits(std::uint32_t merge = MR_MERGE_NONE) {
    abi_.merge = merge;
    return flag(MR_SPLITS);
  }

  void reads_file(const std::string& path) { host_->use_file(host_, path.c_str(), MR_READS); }
  void writes_file(const std::string& path) { host_->use_file(host_, path.c_str(), MR_WRITES); }
  void writes_any(const std::string& pattern) { host_->use_file(host_, pattern.c_str(), MR_WRITES_ANY); }

 private:
  mr_stream& output_abi(int index) const {
    if (index >= static_cast<int>(abi_.output_count)) fail("the stage used output ", index, " of ", abi_.output_count);
    return *abi_.outputs[index];
  }

  Setup& flag(std::uint32_t flag) {
    abi_.flags |= flag;
    return *this;
  }

  mr_setup& abi_;
};

/// A count in the report, which any thread may add to.
class Counter {
 public:
  Counter() = default;
  explicit Counter(std::int64_t* count) : count_(count) {}

  void add(std::int64_t amount) const { std::atomic_ref(*count_).fetch_add(amount, std::memory_order_relaxed); }

 private:
  std::int64_t* count_ = nullptr;
};

/// The argument of a stage's start. The host frees what it hands out here.
class Start : public Host {
 public:
  Start(const mr_host* host, const mr_start& abi) : Host(host), abi_(abi) {}

  int lanes() const { return static_cast<int>(abi_.lanes); }
  std::int64_t max_steps() const { return abi_.max_steps; }
  std::int64_t max_frames() const { return abi_.max_frames; }
  double latency_s() const { return abi_.latency_s; }

  /// Of a stream that processes share: see mr_start.
  int part() const { return static_cast<int>(abi_.part); }
  int parts() const { return static_cast<int>(abi_.parts); }
  std::uint64_t job() const { return abi_.job; }
  const std::int64_t* whole() const { return abi_.whole; }

  /// Zeroed memory in the stage's place: on the GPU for a GPU stage.
  template <class T>
  T* allocate(std::int64_t count) {
    return static_cast<T*>(checked(host_->allocate(host_, count * std::int64_t{sizeof(T)}, nullptr)));
  }

  /// A copy of `values` in the stage's place.
  template <class T>
  T* upload(const std::vector<T>& values) {
    const auto bytes = static_cast<std::int64_t>(values.size() * sizeof(T));
    return static_cast<T*>(checked(host_->allocate(host_, bytes, values.data())));
  }

  /// Users see `warning`, if there is one, once the count is above 0.
  Counter counter(const char* name, const char* warning = nullptr) {
    return Counter(checked(host_->counter(host_, name, warning, MR_CPU)));
  }

  /// A counter for kernels to atomicAdd to.
  unsigned long long* gpu_counter(const char* name, const char* warning = nullptr) {
    return reinterpret_cast<unsigned long long*>(checked(host_->counter(host_, name, warning, MR_CUDA)));
  }

 private:
  template <class T>
  static T* checked(T* memory) {
    if (memory == nullptr) fail("out of memory");
    return memory;
  }

  const mr_start& abi_;
};

}  // namespace millrace
