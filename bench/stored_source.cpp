// An app_source whose ring holds samples as a file stores them, so that unpack can be timed with no link in the way.
#include <millrace/stage.hpp>

#include "lib/formats/encoding.hpp"

namespace {

class StoredSource {
 public:
  void describe(millrace::Description& stage) {
    stage.source().help("Takes stored samples from the program that embeds Millrace.");
    stage.param("stored", encoding_.stored.code, "The mr_dtype of the samples.").required();
    stage.param("shape", shape_, "Shape of one frame.").required();
    stage.param("planes", encoding_.planes, "Parts of a frame that are stored apart.");
    stage.param("tile", encoding_.tile, "Frames of one plane that are stored together.");
    stage.param("last_axis_first", encoding_.last_axis_first, "The length of a stored frame's last axis.");
  }

  void configure(millrace::Setup& setup) {
    millrace::Stream stream;
    stream.dtype = encoding_.dtype();
    stream.reshape(shape_);
    encoding_.declare(stream, setup);
  }

  void process(const millrace::Block& /*block*/) const { millrace::fail("only a program can run this stage"); }

 private:
  millrace::Encoding encoding_;
  millrace::Shape shape_;
};

}  // namespace

MILLRACE_STAGE_WITH("stored_source", StoredSource, MR_LENDS)
