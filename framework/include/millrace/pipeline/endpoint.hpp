// A program's way into and out of a pipeline. See millrace.h for the details of each call.
#pragma once

#include <cstddef>
#include <millrace/pipeline/error.hpp>
#include <millrace/stage/block.hpp>
#include <millrace/stage/stream.hpp>
#include <optional>
#include <span>
#include <utility>

namespace millrace {

/// Frames in a ring, as elements of T, which is const for a sink's. False if there are none: at the
/// stream's end, or at the time-out. Its destructor gives it back, and must run before the pipeline's.
template <class T>
class Loan {
 public:
  Loan(Loan&& other) noexcept
      : endpoint_(std::exchange(other.endpoint_, nullptr)), abi_(other.abi_), status_(other.status_) {}
  Loan& operator=(Loan&& other) noexcept {
    give_back();
    endpoint_ = std::exchange(other.endpoint_, nullptr);
    abi_ = other.abi_;
    status_ = other.status_;
    return *this;
  }
  ~Loan() { give_back(); }

  explicit operator bool() const { return endpoint_ != nullptr; }
  bool timed_out() const { return status_ == MR_TIMEOUT; }

  /// Device memory, if it is on the GPU.
  std::span<T> samples() const {
    return {static_cast<T*>(abi_.data), static_cast<std::size_t>(frames() * abi_.frame_bytes) / sizeof(T)};
  }
  std::int64_t frames() const { return *this ? abi_.frames : 0; }
  std::int64_t position() const { return abi_.position; }
  std::span<const mr_mark* const> marks() const {
    return {abi_.marks, *this ? static_cast<std::size_t>(abi_.mark_count) : 0};
  }

  /// On a GPU: queue work on these frames here, or say with use_stream where it is.
  CUstream_st* stream() const { return static_cast<CUstream_st*>(abi_.stream); }
  void use_stream(CUstream_st* stream) { abi_.stream = stream; }

  /// Passes on a source's first `count` frames. False if the stream has ended, so that they were dropped and counted.
  bool commit(std::int64_t count)
    requires(!std::is_const_v<T>)
  {
    if (endpoint_ == nullptr) throw Error(MR_INVALID, "there is no loan to commit");
    const int status = mr_endpoint_commit(endpoint_, &abi_, count);
    if (status != MR_INVALID) endpoint_ = nullptr;
    return detail::checked(status) == MR_OK;
  }
  bool commit() { return commit(frames()); }

 private:
  friend class Endpoint;

  Loan(mr_endpoint* endpoint, std::int64_t frames, Timeout timeout)
      : status_(detail::checked(mr_endpoint_acquire(endpoint, frames, detail::seconds_of(timeout), &abi_))) {
    if (status_ == MR_OK) endpoint_ = endpoint;
  }

  /// A failure here is the run's, and Pipeline::wait reports it.
  void give_back() noexcept {
    if (endpoint_ == nullptr) return;
    std::is_const_v<T> ? mr_endpoint_release(endpoint_, &abi_) : mr_endpoint_commit(endpoint_, &abi_, 0);
    endpoint_ = nullptr;
  }

  mr_endpoint* endpoint_ = nullptr;
  mr_loan abi_ = MR_LOAN_INIT;
  int status_;
};

/// It can be copied, and is valid as long as its pipeline.
class Endpoint {
 public:
  explicit Endpoint(mr_endpoint* handle) : handle_(handle) {
    if (handle == nullptr) throw Error(MR_INVALID, mr_error());
  }

  Stream stream() const { return detail::from_abi(*mr_endpoint_stream(handle_)); }
  /// The GPU that its frames lie on; nothing if they are in host memory.
  std::optional<int> gpu() const {
    const int number = mr_endpoint_gpu(handle_);
    return number >= 0 ? std::optional(number) : std::nullopt;
  }
  std::int64_t max_frames() const { return mr_endpoint_max_frames(handle_); }
  void close() const { detail::checked(mr_endpoint_close(handle_)); }
  mr_endpoint* handle() const { return handle_; }

 protected:
  /// T is the stream's type, the type of a complex one's parts, or std::byte.
  template <class T>
  Loan<T> borrow(std::int64_t frames, Timeout timeout) const {
    if constexpr (!std::is_same_v<const T, const std::byte>) {
      constexpr Dtype asked = dtype_of<std::remove_const_t<T>>();
      const Dtype dtype{mr_endpoint_stream(handle_)->dtype};
      if (asked != dtype && asked != dtype.real())
        throw Error(MR_INVALID, text("the stream is ", dtype, ", not ", asked).c_str());
    }
    return {handle_, frames, timeout};
  }

 private:
  mr_endpoint* handle_;
};

/// An app_source. Its stream goes on until it is closed.
struct Source : Endpoint {
  using Endpoint::Endpoint;

  /// Room for `frames`, or with 0, for as many as there is. What is not committed is not passed on.
  template <class T>
  Loan<T> acquire(std::int64_t frames = 0, Timeout timeout = forever) const {
    return borrow<T>(frames, timeout);
  }
};

/// An app_sink.
struct Sink : Endpoint {
  using Endpoint::Endpoint;

  /// The next `frames`, or with 0, as many as there are.
  template <class T>
  Loan<const T> acquire(std::int64_t frames = 0, Timeout timeout = forever) const {
    return borrow<const T>(frames, timeout);
  }
};

}  // namespace millrace
