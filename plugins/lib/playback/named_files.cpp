#include "lib/playback/named_files.hpp"

#include "lib/io/file_names.hpp"
#include "lib/playback/missing_files.hpp"

namespace millrace {

Dtype RawFiles::choose_dtype(const RecordingFile& file, Dtype named) const {
  // With a shape, the user describes the values as the ending has them, as in .s8 with channels: 2.
  const Dtype by_ending = dtype_from_name(file.path, setup_);
  const Dtype dtype = params_.dtype.value_or(params_.given_shape() && by_ending.code != 0 ? by_ending : named);
  if (dtype.code == 0)
    fail(file.input->name(), " has no header, so its type must be given, such as dtype: cf32, ci16 or cu8");
  if (files_.empty() && named.code != 0 && named.real() != dtype.real().little_endian())
    setup_.warn(text(file.input->name(), " is read as ", dtype, ", though its name says ", named));
  return params_.iq && !params_.given_shape() ? dtype.complex() : dtype;
}

void RawFiles::add(const RecordingFile& file, std::int64_t offset) {
  const NamedFacts named = facts_of_raw_name(file.path, setup_);
  if (!named.note.empty()) setup_.reads_file(named.note);
  const Dtype dtype = choose_dtype(file, named.dtype);
  const std::string& name = file.input->name();
  if (files_.empty()) first_ = name;
  if (!files_.empty() && dtype != dtype_) fail("by their names ", first_, " is ", dtype_, " and ", name, " is ", dtype);
  dtype_ = dtype;
  if (rate_ == 0) rate_ = named.sample_rate;
  if (named.sample_rate != 0 && named.sample_rate != rate_ && !params_.sample_rate) {
    fail("by its name the rate of ", name, " is ", named.sample_rate, " Hz, and that of the files before it is ", rate_,
         "; a sample_rate would replace both");
  }
  const RecordedCapture capture{0, named.center_frequency, if_known(named.time_ns), {}, named.time_step_ns};
  files_.push_back({offset, capture, named.sample_rate != 0});
}

/// Whether most files have one length, which is whole frames. Each then starts with a frame, whatever the others lack.
bool RawFiles::has_files_of_whole_frames(std::int64_t bytes, std::int64_t frame_bits) const {
  std::vector<std::int64_t> lengths;
  for (std::size_t i = 0; i < files_.size(); ++i)
    lengths.push_back((i + 1 < files_.size() ? files_[i + 1].offset : bytes) - files_[i].offset);
  const std::int64_t usual = usual_length(lengths, frame_bits / 8);
  return usual > 0 && __int128_t{usual} * 8 % frame_bits == 0;
}

FileHeader RawFiles::header(ByteInput& input, bool is_rolled) const {
  ReaderParams params = params_;
  params.dtype = dtype_;
  FileHeader header = format_named("raw").read(input, {params, setup_});
  if (rate_ != 0) header.stream.frame_rate = rate_;
  const __int128_t frame_bits = std::max<std::int64_t>(header.encoding.cell_bits(header.stream), 1);
  // A name has the time of its file's first byte.
  const auto passed_over =
      static_cast<std::int64_t>(std::min<__int128_t>(__int128_t{params_.offset} * 8 / frame_bits, unlimited));
  std::vector<Extent> extents{{}};
  std::int64_t extent_first = 0;
  const bool start_with_frames =
      is_rolled && has_files_of_whole_frames(input.size(), static_cast<std::int64_t>(frame_bits));
  for (auto [offset, capture, starts_with_sample] : files_) {
    const __int128_t bits = __int128_t{offset - extents.back().offset} * 8;
    if ((start_with_frames && bits % frame_bits != 0) ||
        (starts_with_sample && bits % (dtype_.bits() * dtype_.components()) != 0)) {
      // The file before was cut inside a sample, which must not shift all that follow.
      extents.back().frames = static_cast<std::int64_t>(bits / frame_bits);
      capture.frame = extent_first += extents.back().frames;
      extents.push_back({offset});
    } else {
      capture.frame = extent_first + static_cast<std::int64_t>((bits + frame_bits - 1) / frame_bits);
    }
    capture.time_ns = if_known(frames_later(capture.time_ns.value_or(0), passed_over, header.stream.frame_rate));
    header.captures->push_back(capture);
  }
  header.next_extent = listed_extents(std::move(extents));
  return header;
}

void complete_from_wav_name(const std::string& path, FileHeader& header) {
  std::vector<RecordedCapture>& captures = *header.captures;
  if (header.stream.shape() != Shape{2} || captures.empty()) return;
  const NamedFacts named = facts_of_wav_name(path);
  if (captures[0].center_frequency == 0) captures[0].center_frequency = named.center_frequency;
  if (captures[0].time_ns) return;
  captures[0].time_ns = if_known(named.time_ns);
  captures[0].time_step_ns = named.time_step_ns;
}

}  // namespace millrace
