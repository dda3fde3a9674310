#include <protozero/pbf_writer.hpp>

#include "formats/protobuf_fields.hpp"
#include "formats/wscope/messages.hpp"

namespace waitscope::wscope {
namespace {

/// In the order of their bits.
constexpr auto fact_bits =
    std::to_array({&Facts::switches, &Facts::wakeups, &Facts::wakings, &Facts::calls, &Facts::times, &Facts::pids,
                   &Facts::cgroups, &Facts::throttling, &Facts::stacks, &Facts::reasons, &Facts::samples, &Facts::steal,
                   &Facts::functions, &Facts::counted_samples});
static_assert(sizeof(Facts) == fact_bits.size(), "a new fact needs the next bit");

/// A small frame must not become gigabytes of empty list entries.
constexpr std::size_t max_header_entries = 1U << 20U;

void encode_place(protozero::pbf_writer message, const CpuPlace& place) {
  message.add_uint32(1, place.cpu);
  message.add_uint32(2, place.node);
  message.add_uint32(3, place.package);
  message.add_uint32(4, place.core);
  for (const std::uint32_t sibling : place.siblings) message.add_uint32(5, sibling);
}

void encode_machine(protozero::pbf_writer message, const Machine& machine) {
  message.add_string(1, machine.hostname);
  message.add_string(2, machine.release);
  message.add_string(3, machine.version);
  message.add_string(4, machine.arch);
}

void encode_scope(protozero::pbf_writer message, const Scope& scope) {
  for (const std::int32_t pid : scope.pids) message.add_sint32(1, pid);
  for (const std::int32_t tid : scope.tids) message.add_sint32(2, tid);
  for (const std::string& comm : scope.comms) message.add_string(3, comm);
  for (const std::string& cgroup : scope.cgroups) message.add_string(4, cgroup);
  for (const std::uint32_t cpu : scope.cpus) message.add_uint32(5, cpu);
  for (const Syscall call : scope.syscalls) message.add_uint64(6, pack_syscall(call));
  for (const std::string& word : scope.command) message.add_string(7, word);
  message.add_bool(8, scope.all);
  if (scope.may_be_part) message.add_bool(9, true);
  if (scope.children) message.add_bool(10, true);
  for (const std::string& pod : scope.pods) message.add_string(11, pod);
  for (const std::string& container : scope.containers) message.add_string(12, container);
  for (const std::string& unit : scope.units) message.add_string(13, unit);
}

std::uint32_t cpu_number(Fields& field) {
  const std::uint32_t cpu = field.number32();
  require(cpu < max_cpus);
  return cpu;
}

CpuPlace decode_place(std::string_view bytes) {
  CpuPlace place;
  for (Fields field(bytes); field.next();) {
    if (field.is(1)) place.cpu = cpu_number(field);
    if (field.is(2)) place.node = field.number32();
    if (field.is(3)) place.package = field.number32();
    if (field.is(4)) place.core = field.number32();
    if (field.is(5)) place.siblings.push_back(cpu_number(field));
  }
  return place;
}

Machine decode_machine(std::string_view bytes) {
  Machine machine;
  for (Fields field(bytes); field.next();) {
    if (field.is(1)) machine.hostname = field.bytes();
    if (field.is(2)) machine.release = field.bytes();
    if (field.is(3)) machine.version = field.bytes();
    if (field.is(4)) machine.arch = field.bytes();
  }
  return machine;
}

Scope decode_scope(std::string_view bytes) {
  Scope scope;
  std::size_t entries = 0;
  for (Fields field(bytes); field.next();) {
    require(++entries <= max_header_entries);
    if (field.is(1)) scope.pids.push_back(field.signed32());
    if (field.is(2)) scope.tids.push_back(field.signed32());
    if (field.is(3)) scope.comms.emplace_back(field.bytes());
    if (field.is(4)) scope.cgroups.emplace_back(field.bytes());
    if (field.is(5)) scope.cpus.push_back(cpu_number(field));
    if (field.is(6)) scope.syscalls.push_back(unpack_syscall(field.number()));
    if (field.is(7)) scope.command.emplace_back(field.bytes());
    if (field.is(8)) scope.all = field.flag();
    if (field.is(9)) scope.may_be_part = field.flag();
    if (field.is(10)) scope.children = field.flag();
    if (field.is(11)) scope.pods.emplace_back(field.bytes());
    if (field.is(12)) scope.containers.emplace_back(field.bytes());
    if (field.is(13)) scope.units.emplace_back(field.bytes());
  }
  return scope;
}

}  // namespace

void encode_header(std::string& out, const Header& header) {
  const StreamHeader& stream = header.stream;
  protozero::pbf_writer message(out);
  message.add_string(1, stream.clock);
  message.add_uint64(2, stream.start_ns);
  if (stream.start_unix_ns) message.add_sint64(3, *stream.start_unix_ns);
  for (const CpuPlace& place : stream.cpus) encode_place({message, 4}, place);
  encode_machine({message, 5}, stream.machine);
  encode_scope({message, 6}, stream.scope);
  std::uint64_t facts = 0;
  for (std::size_t bit = 0; bit < fact_bits.size(); ++bit) facts |= std::uint64_t{stream.facts.*fact_bits[bit]} << bit;
  message.add_uint64(7, facts);
  message.add_uint64(8, header.events_before);
  message.add_string(9, "waitscope " WAITSCOPE_VERSION);
  if (stream.incident.ns != 0) {
    message.add_uint64(10, stream.incident.ns);
    message.add_uint64(11, stream.incident.until_ns);
    message.add_uint32(12, static_cast<std::uint32_t>(stream.incident.tid));
  }
}

Header decode_header(std::string_view bytes) {
  Header header;
  StreamHeader& stream = header.stream;
  std::uint64_t facts = 0;
  for (Fields field(bytes); field.next();) {
    if (field.is(1)) stream.clock = field.bytes();
    if (field.is(2)) stream.start_ns = static_cast<std::uint64_t>(narrowed<std::int64_t>(field.number()));
    if (field.is(3)) stream.start_unix_ns = field.signed_number();
    if (field.is(4)) {
      CpuPlace place = decode_place(field.bytes());
      require(stream.cpus.empty() || place.cpu > stream.cpus.back().cpu);
      stream.cpus.push_back(std::move(place));
    }
    if (field.is(5)) stream.machine = decode_machine(field.bytes());
    if (field.is(6)) stream.scope = decode_scope(field.bytes());
    if (field.is(7)) facts = field.number();
    if (field.is(8)) header.events_before = field.number();
    if (field.is(10)) stream.incident.ns = field.number();
    if (field.is(11)) stream.incident.until_ns = field.number();
    if (field.is(12)) stream.incident.tid = narrowed<std::int32_t>(field.number());
  }
  for (std::size_t bit = 0; bit < fact_bits.size(); ++bit) stream.facts.*fact_bits[bit] = ((facts >> bit) & 1U) != 0;
  return header;
}

}  // namespace waitscope::wscope
