#include "lib/formats/sigmf/sigmf_data_writer.hpp"

#include "lib/formats/sideband_converter.hpp"

namespace millrace {
namespace {

class SigmfDataWriter final : public FormatWriter {
 public:
  explicit SigmfDataWriter(const Stream& stream) : dtype_(stream.dtype), band_(stream) {}

  void start(Start& start) override { band_.start(start, "SigMF"); }
  bool needs_new_file(const Timebase& before, const Timebase& after) const override {
    return has_new_rate(before, after);
  }
  std::string_view encode(std::string_view frames, std::int64_t position, const Timebase& /*timebase*/) override {
    return band_.encode(frames, position, dtype_);
  }

 private:
  Dtype dtype_;
  SidebandConverter band_;
};

}  // namespace

std::unique_ptr<FormatWriter> sigmf_data_writer(Setup& setup) {
  Stream stream = setup.input();
  const Dtype dtype = stream.dtype;
  if (!dtype.is_float() && dtype.bits() > 32) fail("SigMF has no datatype for ", dtype, "; write .npy");
  if (stream.rank() > 1) fail("SigMF has channels but no frames of shape ", to_string(stream.shape()), "; write .npy");
  // Readers take the zero of cu8 to be 127.5, so samples whose zero is 128 are written as ci8.
  if (stream.value_unit == MR_UNIT_OFFSET_BINARY && dtype == dtype_of<std::uint8_t>().complex())
    stream = setup.insert("convert", "{to: ci8}");
  return std::make_unique<SigmfDataWriter>(stream);
}

}  // namespace millrace
