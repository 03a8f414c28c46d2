#include "registry/listing.hpp"

#include <elf.h>
#include <millrace/plugin.h>

#include <cerrno>
#include <cstring>
#include <fstream>
#include <millrace/stage/error.hpp>

#include "registry/read_at.hpp"

namespace millrace {
namespace {

void read_notes(std::ifstream& file, const Elf64_Phdr& segment, std::vector<Listing>& listings) {
  const std::uint64_t mask = segment.p_align == 8 ? 7 : 3;
  const auto aligned = [&](std::uint64_t bytes) { return (bytes + mask) & ~mask; };
  Elf64_Nhdr note{};
  for (std::uint64_t at = 0; at + sizeof note <= segment.p_filesz && read_at(file, segment.p_offset + at, note);
       at = aligned(aligned(at + sizeof note + note.n_namesz) + note.n_descsz)) {
    mr_listing ours{};
    if (note.n_namesz == sizeof "millrace" && note.n_descsz >= sizeof ours.offers + sizeof ours.name &&
        read_at(file, segment.p_offset + at, ours) && std::memcmp(ours.owner, "millrace", sizeof "millrace") == 0) {
      listings.push_back({std::string(ours.name, strnlen(ours.name, sizeof ours.name)), ours.offers, ours.abi});
    }
  }
}

}  // namespace

std::vector<Listing> read_listings(const std::string& library) {
  std::ifstream file(library, std::ios::binary);
  if (!file) fail("cannot be read: ", std::strerror(errno));
  Elf64_Ehdr header{};
  if (!read_at(file, 0, header) || std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
      header.e_ident[EI_CLASS] != ELFCLASS64) {
    fail("is not a Millrace plugin: it is not a 64-bit shared library");
  }
  const auto file_bytes = static_cast<std::uint64_t>(file.seekg(0, std::ios::end).tellg());
  std::vector<Listing> listings;
  for (std::uint64_t i = 0; i < header.e_phnum; ++i) {
    Elf64_Phdr segment{};
    // Loading a library that was cut short would end in SIGBUS.
    if (!read_at(file, header.e_phoff + i * header.e_phentsize, segment) || segment.p_filesz > file_bytes ||
        segment.p_offset > file_bytes - segment.p_filesz) {
      fail("is cut short or damaged");
    }
    if (segment.p_type == PT_NOTE) read_notes(file, segment, listings);
  }
  if (listings.empty()) fail("is not a Millrace plugin: it lists no stage (MILLRACE_STAGE, or MR_LIST in C)");
  return listings;
}

}  // namespace millrace
