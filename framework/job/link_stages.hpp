// The stages that carry a stream from one rank to another.
#pragma once

#include <deque>
#include <memory>

#include "job/job.hpp"
#include "plan/plan.hpp"

namespace millrace {

/// Makes the stage types mpi_send and mpi_receive. It must outlive their stages.
///
/// A receiver requests as many frames as its ring has space for. The sender answers with a header and then the frames,
/// straight from ring to ring. So nothing is sent that has no space, and either end can stop without leaving a message
/// behind.
class LinkStages {
 public:
  struct Context {
    Job& job;
    Link link;
    std::shared_ptr<LinkState> state;
  };

  explicit LinkStages(Job& job) : job_(job) {}

  const mr_stage_type* stage_type(const Link& link, const std::shared_ptr<LinkState>& state, bool sends);

 private:
  Job& job_;
  std::deque<Context> contexts_;
  std::deque<mr_stage_type> types_;
};

}  // namespace millrace
