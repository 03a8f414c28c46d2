#include "probe/probe_report.hpp"

#include <fmt/core.h>

#include <millrace/stage/error.hpp>

#include "probe/advice.hpp"
#include "report/json.hpp"
#include "report/table.hpp"
#include "report/units.hpp"

namespace millrace {
namespace {

Json link_json(const LinkRates& rates) {
  return {{"h2d", rates.to_gpu}, {"d2h", rates.from_gpu}, {"both", rates.both}};
}

}  // namespace

std::string probe_table(const Measurements& measured) {
  const auto cell = [](double value) { return value > 0 ? fmt::format("{:.2f}", value * 1e-9) : "-"; };
  std::vector<Strings> rows{{"threads", "copy", "cached file", "mapped"}};
  for (const HostRates& rates : measured.host)
    rows.push_back({text(rates.threads), cell(rates.copy), cell(rates.file_read), cell(rates.file_map)});
  std::string page = text("host: ", measured.cpu, "; this process may use ", count_of_cores(measured.cores), " and ",
                          binary_size(measured.host_bytes), ". In GB/s:\n", format_table(rows, "rrrr", "  "));
  if (measured.gpu) {
    rows = {{"", "pinned", "", "", "pageable"}, {"size", "h2d", "d2h", "both", "h2d", "d2h", "both", "on the GPU"}};
    for (const auto& [bytes, pinned, pageable, on_gpu] : measured.gpu->transfers) {
      rows.push_back({binary_size(bytes), cell(pinned.to_gpu), cell(pinned.from_gpu), cell(pinned.both),
                      cell(pageable.to_gpu), cell(pageable.from_gpu), cell(pageable.both), cell(on_gpu)});
    }
    const PciLink& link = measured.gpu->link;
    page += text("\nGPU: ", measured.gpu->name, ", on ",
                 link.lanes > 0 && link.gigatransfers > 0 ? text("PCIe ", link.gigatransfers, " GT/s x", link.lanes)
                                                          : "a link that the system does not describe",
                 ". In GB/s; both is each way:\n", format_table(rows, "rrrrrrrr", "  "));
  }
  if (const std::optional<FolderRates>& folder = measured.folder) {
    rows = {{"", "1 thread", text(folder->threads, folder->threads == 1 ? " thread" : " threads"), "the disk"},
            {"read", cell(folder->cached_read_one), cell(folder->cached_read_all), cell(folder->disk_read)},
            {"write", cell(folder->write_one_file), cell(folder->write_files), cell(folder->disk_write)}};
    page +=
        text("\nfolder: ", folder->path, ". In GB/s; threads use the page cache, and each writes a file of its own:\n",
             format_table(rows, "lrrr", "  "));
  }
  return text(page, "\n", join(tuning_advice(measured), "\n"), "\n");
}

std::string probe_json(const Measurements& measured) {
  Json all{
      {"schema", 1},           {"cpu", measured.cpu}, {"cores", measured.cores}, {"memory_bytes", measured.host_bytes},
      {"host", Json::array()}, {"gpu", nullptr},      {"folder", nullptr},       {"findings", tuning_advice(measured)}};
  for (const HostRates& rates : measured.host)
    all["host"].push_back({{"threads", rates.threads},
                           {"copy", rates.copy},
                           {"file_read", rates.file_read},
                           {"file_map", rates.file_map}});
  if (measured.gpu) {
    const PciLink& link = measured.gpu->link;
    all["gpu"] = {{"name", measured.gpu->name},
                  {"link",
                   {{"gt_per_s", link.gigatransfers},
                    {"lanes", link.lanes},
                    {"max_gt_per_s", link.max_gigatransfers},
                    {"max_lanes", link.max_lanes}}}};
    for (const auto& [bytes, pinned, pageable, on_gpu] : measured.gpu->transfers) {
      all["gpu"]["transfers"].push_back(
          {{"bytes", bytes}, {"pinned", link_json(pinned)}, {"pageable", link_json(pageable)}, {"on_gpu", on_gpu}});
    }
  }
  if (const std::optional<FolderRates>& folder = measured.folder) {
    all["folder"] = {{"path", folder->path},
                     {"threads", folder->threads},
                     {"cached_read_one", folder->cached_read_one},
                     {"cached_read_all", folder->cached_read_all},
                     {"write_one_file", folder->write_one_file},
                     {"write_files", folder->write_files},
                     {"disk_read", folder->disk_read},
                     {"disk_write", folder->disk_write}};
  }
  return json_document(all);
}

}  // namespace millrace
