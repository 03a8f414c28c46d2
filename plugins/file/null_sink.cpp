// The null_sink stage.
#include <millrace/stage.hpp>

namespace millrace {
namespace {

struct NullSink {
  void describe(Description& stage) { stage.sink().stateless().help("Discards a stream."); }
  void process(CpuBlock /*block*/) const {}
};

}  // namespace

MILLRACE_STAGE("null_sink", NullSink)

}  // namespace millrace
