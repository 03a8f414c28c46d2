// Puts the rows of a PSRFITS file in their places in time.
#pragma once

#include "lib/formats/file_header.hpp"
#include "lib/formats/psrfits/psrfits_rows.hpp"

namespace millrace {

/// What the headers say of the rows' times and frequencies.
struct PsrfitsTimes {
  std::int64_t observation_ns = 0;  ///< 0 if unknown.
  double frame_s = 0;               ///< TBIN
  std::int64_t earlier_rows = 0;    ///< NSUBOFFS
  FitsColumn middles;               ///< OFFS_SUB
  FitsColumn frequencies;           ///< DAT_FREQ
};

/// Gives `header` its captures and the extents of its decoded frames, with a gap or a jump where rows are missing.
/// The file has `present` frames, of the `claimed` ones.
void lay_out_psrfits_rows(ByteInput& file, const PsrfitsRows& rows, const PsrfitsTimes& times, std::int64_t present,
                          std::int64_t claimed, const Host& host, FileHeader& header);

}  // namespace millrace
