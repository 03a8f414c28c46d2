#include "job/transport.hpp"

#include <mpi.h>

#include <array>
#include <millrace/stage/error.hpp>

namespace millrace {
namespace {

void check_mpi(int status) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> reason{};
  int length = 0;
  MPI_Error_string(status, reason.data(), &length);
  fail("MPI: ", reason.data());
}

struct MpiRequest final : Transport::Request {
  bool is_done() override {
    int done = 0;
    check_mpi(MPI_Test(&handle, &done, MPI_STATUS_IGNORE));
    return done != 0;
  }

  MPI_Request handle = MPI_REQUEST_NULL;
};

class MpiTransport final : public Transport {
 public:
  MpiTransport() {
    int provided = 0;
    check_mpi(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided));
    if (provided < MPI_THREAD_SERIALIZED) fail("this MPI was built without support for threads");
    check_mpi(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
    check_mpi(MPI_Comm_rank(MPI_COMM_WORLD, &rank_info_.rank));
    check_mpi(MPI_Comm_size(MPI_COMM_WORLD, &rank_info_.ranks));
    MPI_Comm local = MPI_COMM_NULL;
    check_mpi(MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &local));
    check_mpi(MPI_Comm_rank(local, &rank_info_.local_rank));
    check_mpi(MPI_Comm_size(local, &rank_info_.local_ranks));
    check_mpi(MPI_Comm_free(&local));
  }

  RankInfo rank_info() const override { return rank_info_; }

  std::unique_ptr<Request> send(int to, int tag, const void* data, std::int64_t bytes) override {
    auto request = std::make_unique<MpiRequest>();
    check_mpi(MPI_Isend(data, static_cast<int>(bytes), MPI_BYTE, to, tag, MPI_COMM_WORLD, &request->handle));
    return request;
  }

  std::unique_ptr<Request> receive(int from, int tag, void* data, std::int64_t bytes) override {
    auto request = std::make_unique<MpiRequest>();
    check_mpi(MPI_Irecv(data, static_cast<int>(bytes), MPI_BYTE, from, tag, MPI_COMM_WORLD, &request->handle));
    return request;
  }

  std::optional<PendingMessage> probe(int from, int tag) override {
    int is_there = 0;
    MPI_Status status{};
    // Open MPI looks first and takes in what has come after that, so one look would always be late.
    for (int look = 0; look < 2 && is_there == 0; ++look)
      check_mpi(MPI_Iprobe(from == any_rank ? MPI_ANY_SOURCE : from, tag, MPI_COMM_WORLD, &is_there, &status));
    if (is_there == 0) return std::nullopt;
    int bytes = 0;
    check_mpi(MPI_Get_count(&status, MPI_BYTE, &bytes));
    return PendingMessage{status.MPI_SOURCE, bytes};
  }

  void leave() override { MPI_Finalize(); }

 private:
  RankInfo rank_info_;
};

std::unique_ptr<Transport> start_mpi() { return std::make_unique<MpiTransport>(); }

}  // namespace
}  // namespace millrace

extern "C" __attribute__((visibility("default"))) const millrace::JoinFunction millrace_join = millrace::start_mpi;
