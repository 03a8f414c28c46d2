// The interface between the program and its MPI library, mpi_transport.so.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "config/rank_info.hpp"

namespace millrace {

/// Messages between the ranks of a job. Nothing here waits, and calls must not overlap. Messages between two
/// ranks with the same tag keep their order.
class Transport {
 public:
  static constexpr int any_rank = -1;
  static constexpr std::int64_t max_bytes = 1 << 30;

  class Request {
   public:
    virtual ~Request() = default;
    /// The memory of the send or receive is in use until this returns true.
    virtual bool is_done() = 0;
  };
  struct PendingMessage {
    int sender;
    std::int64_t bytes;
  };

  virtual ~Transport() = default;
  virtual RankInfo rank_info() const = 0;
  virtual std::unique_ptr<Request> send(int to, int tag, const void* data, std::int64_t bytes) = 0;
  virtual std::unique_ptr<Request> receive(int from, int tag, void* data, std::int64_t bytes) = 0;
  virtual std::optional<PendingMessage> probe(int from, int tag) = 0;
  /// The last call, which every rank must make. This one waits.
  virtual void leave() = 0;
};

/// What the MPI module exports. It is a library of its own so that only a job needs MPI, and is always built
/// together with the framework: this is not a stable interface.
using JoinFunction = std::unique_ptr<Transport> (*)();

}  // namespace millrace
