#include "symbols/functions/usdt_notes.hpp"

#include <gelf.h>

#include <algorithm>
#include <cstring>

#include "base/text.hpp"
#include "symbols/elf_sections.hpp"

namespace waitscope {
namespace {

constexpr char usdt_note_owner[] = "stapsdt";
constexpr unsigned usdt_note_type = 3;

std::string_view take_usdt_text(std::string_view& texts) {
  const std::string_view text = up_to_nul(texts);
  texts.remove_prefix(std::min(text.size() + 1, texts.size()));
  return text;
}

std::optional<UsdtNote> usdt_note_from(CodeFile& file, std::string_view bytes, std::optional<SectionBytes> base) {
  struct {
    std::uint64_t probe, base, semaphore;
  } addresses{};
  if (bytes.size() < sizeof addresses) return {};
  std::memcpy(&addresses, bytes.data(), sizeof addresses);
  bytes.remove_prefix(sizeof addresses);
  // A tool that moves a file's sections, such as prelink, leaves the notes as they were.
  const std::uint64_t shift = base && addresses.base != 0 ? base->address - addresses.base : 0;
  const std::uint64_t address = addresses.probe + shift;
  const auto nop = file.is_code(address) ? file.instructions().decode(file.bytes_at(address), address) : std::nullopt;
  if (!nop || !nop->is_padding || !nop->is_probeable) return {};

  UsdtNote note{.name = std::string(take_usdt_text(bytes)) + ":", .nop = *nop};
  note.name += take_usdt_text(bytes);
  note.arguments = take_usdt_text(bytes);
  if (addresses.semaphore != 0) {
    note.semaphore = file.offset_of(addresses.semaphore + shift).value_or(0);
    note.is_semaphore_lost = note.semaphore == 0 || note.semaphore % 2 != 0;
  }
  return note;
}

}  // namespace

std::vector<UsdtNote> read_usdt_notes(CodeFile& file) {
  const auto base = section_ending_in(file.elf(), ".stapsdt.base");
  std::vector<UsdtNote> notes;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(file.elf(), section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr || header.sh_type != SHT_NOTE) continue;
    Elf_Data* data = elf_getdata(section, nullptr);
    GElf_Nhdr head;
    for (std::size_t at = 0, owner = 0, body = 0; (at = gelf_getnote(data, at, &head, &owner, &body)) != 0;) {
      const auto* bytes = static_cast<const char*>(data->d_buf);
      if (head.n_type != usdt_note_type || head.n_namesz != sizeof usdt_note_owner ||
          std::memcmp(bytes + owner, usdt_note_owner, sizeof usdt_note_owner) != 0)
        continue;
      auto note = usdt_note_from(file, {bytes + body, head.n_descsz}, base);
      const auto is_repeat = [&](const UsdtNote& it) {
        return it.nop.address == note->nop.address && it.name == note->name;
      };
      if (note && std::ranges::none_of(notes, is_repeat)) notes.push_back(std::move(*note));
    }
  }
  return notes;
}

}  // namespace waitscope
