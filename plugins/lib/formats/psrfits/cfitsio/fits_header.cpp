#include "lib/formats/psrfits/cfitsio/fits_header.hpp"

#include <strings.h>

#include <array>
#include <cmath>
#include <mutex>

#include "lib/formats/frame_layout.hpp"
#include "lib/formats/text_fields.hpp"

namespace millrace {
namespace {

constexpr std::size_t fits_card_bytes = 80;
constexpr std::int64_t max_fits_header = 1 << 22;
constexpr std::int64_t max_fits_columns = 999;

/// Opening and closing change the library's table of files, and it may have been built without locks of its own.
std::mutex fits_files;

std::string blocks_up_to_end_card(ByteInput& file, std::int64_t offset) {
  std::string blocks;
  while (std::ssize(blocks) < max_fits_header) {
    const std::string block = file.bytes(offset + std::ssize(blocks), FitsHeader::block_bytes);
    if (std::ssize(block) < FitsHeader::block_bytes) fail("it ends inside its header");
    blocks += block;
    for (std::size_t at = 0; at < block.size(); at += fits_card_bytes) {
      const std::string_view card = std::string_view(block).substr(at, fits_card_bytes);
      if (card.starts_with("END     ")) return blocks;
      // The library allocates for this number before it checks it.
      if (!card.starts_with("TFIELDS")) continue;
      const auto columns = parse_number<std::int64_t>(trimmed(card.substr(0, card.find('/')).substr(7), " ="));
      if (columns.value_or(-1) < 0 || columns > max_fits_columns)
        fail("its TFIELDS is not from 0 to ", max_fits_columns);
    }
  }
  fail("a header is over 4 MiB");
}

/// An extension must follow one.
std::string empty_primary_unit() {
  std::string unit;
  for (const char* card :
       {"SIMPLE  =                    T", "BITPIX  =                    8", "NAXIS   =                    0", "END"})
    unit += std::string(card).append(fits_card_bytes - std::string_view(card).size(), ' ');
  return unit.append(FitsHeader::block_bytes - unit.size(), ' ');
}

}  // namespace

FitsHeader::FitsHeader(ByteInput& file, std::int64_t offset) {
  const std::string blocks = blocks_up_to_end_card(file, offset);
  if (!blocks.starts_with(offset == 0 ? "SIMPLE  =" : "XTENSION=")) fail("no FITS header starts at byte ", offset);
  // The library reads a block beyond a header that ends with its own block.
  image_ = (offset == 0 ? "" : empty_primary_unit()) + blocks + std::string(block_bytes, '\0');
  image_data_ = image_.data();
  image_bytes_ = image_.size();
  const std::scoped_lock lock(fits_files);
  int status = 0;
  LONGLONG data_begin = 0;
  LONGLONG end = 0;
  fits_open_memfile(&unit_, "header", READONLY, &image_data_, &image_bytes_, 0, nullptr, &status);
  if (status == 0 && offset > 0) fits_movabs_hdu(unit_, 2, nullptr, &status);
  if (status == 0) fits_get_hduaddrll(unit_, nullptr, &data_begin, &end, &status);
  if (status != 0 || end < data_begin || end > unlimited) {
    std::array<char, FLEN_STATUS> reason{};
    fits_get_errstatus(status != 0 ? status : BAD_NAXES, reason.data());
    status = 0;
    if (unit_ != nullptr) fits_close_file(unit_, &status);
    fail("CFITSIO cannot read the header at byte ", offset, ": ", reason.data());
  }
  data_begin_ = offset + std::ssize(blocks);
  end_ = data_begin_ + (end - data_begin);
}

FitsHeader::~FitsHeader() {
  const std::scoped_lock lock(fits_files);
  int status = 0;
  fits_close_file(unit_, &status);
}

std::string FitsHeader::word(const char* key) const {
  std::array<char, FLEN_CARD> value{};
  int status = 0;
  fits_read_key(unit_, TSTRING, key, value.data(), nullptr, &status);
  const std::string_view found = trimmed(value.data());
  return status != 0 || found == "*" ? "" : std::string(found);
}

std::optional<double> FitsHeader::number(const char* key) const {
  std::string digits = word(key);
  if (digits.empty()) return std::nullopt;
  std::ranges::replace(digits, 'D', 'E');
  const std::optional<double> value = parse_number<double>(digits);
  if (!value || !std::isfinite(*value)) fail("its ", key, " is ", quote_for_message(word(key)), ", which is no number");
  return value;
}

std::int64_t FitsHeader::count(const char* key, std::int64_t min, std::int64_t max,
                               std::optional<std::int64_t> fallback) const {
  const std::optional<double> value = number(key);
  if (!value && !fallback) fail("its header has no ", key);
  if (!value) return *fallback;
  if (*value < static_cast<double>(min) || *value > static_cast<double>(max) || *value != std::floor(*value))
    fail("its ", key, " is ", *value, ", and must be a whole number from ", min, " to ", max);
  return static_cast<std::int64_t>(*value);
}

FitsColumn FitsHeader::column(const std::string& name) const {
  const FITSfile& table = *unit_->Fptr;
  for (const tcolumn& each : std::span(table.tableptr, table.hdutype == BINARY_TBL ? table.tfield : 0)) {
    if (strcasecmp(each.ttype, name.c_str()) != 0) continue;
    const int type = each.tdatatype;
    const int width = type == TBIT || type == TBYTE ? 1 : type == TSHORT ? 2 : type == TDOUBLE ? 8 : 4;
    if (width == 4 && type != TLONG && type != TFLOAT)
      fail("its column ", name, " has the form ", quote_for_message(each.tform), ", which cannot be read");
    const std::int64_t count = type == TBIT ? each.trepeat / 8 + (each.trepeat % 8 != 0 ? 1 : 0) : each.trepeat;
    if (each.tbcol < 0 || each.tbcol > table.rowlength || count < 0 || count > (table.rowlength - each.tbcol) / width)
      fail("its column ", name, " does not lie within a row");
    if (each.tscale == 0) fail("its column ", name, " has a TSCAL of 0");
    return {each.tbcol, count, width, type == TFLOAT || type == TDOUBLE, each.tscale, each.tzero};
  }
  return {};
}

}  // namespace millrace
