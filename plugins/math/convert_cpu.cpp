#include <millrace/stage.hpp>

#include "lib/dsp/quantise.hpp"
#include "lib/dsp/vectorise.hpp"
#include "math/convert.hpp"

namespace millrace {
namespace {

class ConvertCpu : public Convert {
 public:
  void start(Start& start) {
    if (may_clip()) clipped_ = start.counter("clipped", clipped_warning);
  }

  void process(CpuBlock block) const {
    with_conversion([&]<class From, class To>(Conversion<From, To> convert) {
      const auto in = block.in<From>();
      To* const out = block.out<To>().data();
      std::int64_t clipped = 0;
      if (widens()) {
        clipped = convert_to_complex(convert, in.data(), out, in.size());
      } else {
        vectorised([&] { clipped = convert_all(convert, in.data(), out, in.size()); });
      }
      if (clipped > 0) clipped_.add(clipped);
    });
  }

 private:
  Counter clipped_;
};

}  // namespace

MILLRACE_STAGE("convert", ConvertCpu)

}  // namespace millrace
