#include "backend/gpu_code.hpp"

#include <elf.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <millrace/stage/error.hpp>
#include <optional>

#include "config/strings.hpp"
#include "registry/read_at.hpp"

namespace millrace {
namespace {

/// The section .nv_fatbin has one of these for each source file, followed by its entries. NVIDIA does not document
/// them; this is what CUDA 12 and 13 write.
struct FatBinary {
  static constexpr std::uint32_t known_magic = 0xba55ed50;

  std::uint32_t magic;
  std::uint16_t version;
  std::uint16_t header_bytes;
  std::uint64_t body_bytes;
};

struct FatEntry {
  static constexpr std::uint16_t ptx = 1;
  static constexpr std::uint16_t cubin = 2;
  static constexpr std::uint64_t is_exact = 0x100000;
  static constexpr std::uint64_t is_family = 0x200000;

  std::uint16_t kind;
  std::uint16_t version;
  std::uint32_t header_bytes;
  std::uint64_t body_bytes;
  std::array<std::uint32_t, 3> unused;
  std::uint32_t architecture;
  std::uint64_t name;
  std::uint64_t flags;
};

std::optional<Elf64_Shdr> find_fat_binaries(std::ifstream& file) {
  Elf64_Ehdr header{};
  Elf64_Shdr names{};
  const auto read_section = [&](std::uint64_t index, Elf64_Shdr& section) {
    return read_at(file, header.e_shoff + index * header.e_shentsize, section);
  };
  if (!read_at(file, 0, header) || !read_section(header.e_shstrndx, names)) return std::nullopt;
  constexpr auto wanted = std::to_array(".nv_fatbin");
  for (std::uint64_t index = 0; index < header.e_shnum; ++index) {
    Elf64_Shdr section{};
    std::array<char, wanted.size()> name{};
    if (read_section(index, section) && read_at(file, names.sh_offset + section.sh_name, name) && name == wanted)
      return section;
  }
  return std::nullopt;
}

/// Adds the entries between the offsets `at` and `end`. Returns false if one is malformed.
bool read_entries(std::ifstream& file, std::uint64_t at, std::uint64_t end, std::vector<GpuCode>& all) {
  for (FatEntry entry{}; at < end; at += entry.header_bytes + entry.body_bytes) {
    if (!read_at(file, at, entry) || entry.header_bytes < sizeof entry || entry.body_bytes > end - at ||
        (entry.kind != FatEntry::ptx && entry.kind != FatEntry::cubin))
      return false;
    GpuCode& code = all.emplace_back(GpuCode{static_cast<int>(entry.architecture), entry.kind == FatEntry::ptx});
    if ((entry.flags & FatEntry::is_family) != 0) code.scope = GpuCode::Scope::family;
    if ((entry.flags & FatEntry::is_exact) != 0) code.scope = GpuCode::Scope::exact;
  }
  return true;
}

/// Jetson and DRIVE. NVIDIA's guide promises no binary compatibility among these, or between them and the others.
bool is_tegra(int architecture) { return std::ranges::count(std::array{53, 62, 72, 87, 101, 110}, architecture) > 0; }

std::string name_of(const GpuCode& code) {
  constexpr std::array endings{"", "f", "a"};
  return text(code.is_ptx ? "compute_" : "sm_", code.architecture, endings.at(static_cast<std::size_t>(code.scope)));
}

}  // namespace

std::vector<GpuCode> read_gpu_code(const std::string& library) {
  std::ifstream file(library, std::ios::binary);
  const std::optional<Elf64_Shdr> section = find_fat_binaries(file);
  std::vector<GpuCode> all;
  for (std::uint64_t at = 0; section && at < section->sh_size;) {
    FatBinary binary{};
    if (!read_at(file, section->sh_offset + at, binary) || binary.magic != FatBinary::known_magic ||
        binary.version != 1 || binary.header_bytes < sizeof binary || binary.body_bytes > section->sh_size)
      return {};
    const std::uint64_t body = section->sh_offset + at + binary.header_bytes;
    if (!read_entries(file, body, body + binary.body_bytes, all)) return {};
    at += binary.header_bytes + binary.body_bytes;
  }
  return all;
}

bool runs_on(const GpuCode& code, int architecture) {
  if (code.architecture == architecture) return true;
  if (code.architecture > architecture || code.scope == GpuCode::Scope::exact) return false;
  if (code.is_ptx && code.scope == GpuCode::Scope::general) return true;
  return code.architecture / 10 == architecture / 10 && !is_tegra(code.architecture) && !is_tegra(architecture);
}

std::string missing_code(const std::vector<GpuCode>& built, const GpuInfo& gpu) {
  Strings names;
  bool needs_newer_driver = false;
  for (const GpuCode& code : built) {
    const bool fits = runs_on(code, gpu.architecture);
    if (fits && (!code.is_ptx || gpu.compiles_ptx)) return "";
    needs_newer_driver |= fits;
    if (std::ranges::count(names, name_of(code)) == 0) names.push_back(name_of(code));
  }
  if (names.empty()) return "";
  return text("no code for ", gpu.name, " (sm_", gpu.architecture, "), only for ", join(names),
              needs_newer_driver ? ", and the NVIDIA driver is too old to compile that; upgrade the driver, or" : ";",
              " build it with -DCMAKE_CUDA_ARCHITECTURES=", gpu.architecture);
}

}  // namespace millrace
