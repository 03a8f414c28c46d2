#pragma once

#include <deque>
#include <memory>

#include "job/job.hpp"
#include "plan/plan.hpp"

namespace millrace {

/// Makes the stage types that carry streams between ranks. It must outlive their stages.
///
/// A receiver asks for as many frames as its ring has room for, and the sender answers with a head and then the frames,
/// from ring to ring. So nothing is sent that has no place, and either end can stop without leaving a message behind.
class Links {
 public:
  struct End {
    Job& job;
    std::shared_ptr<Link> link;
  };

  explicit Links(Job& job) : job_(job) {}

  const mr_stage_type* stage_type(const std::shared_ptr<Link>& link, bool sends);

 private:
  Job& job_;
  std::deque<End> ends_;
  std::deque<mr_stage_type> types_;
};

}  // namespace millrace
