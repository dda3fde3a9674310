#include "capture/sources/functions/kernel_hooks.hpp"

#include <fmt/core.h>

namespace waitscope {

KernelHooks::KernelHooks(Session& session, const FilePlan& plan)
    : session_(session),
      entries_("function_entry", BPF_TRACE_FENTRY, std::bind_front(&KernelHooks::load_copies, this, SITE_ENTRY)),
      exits_("function_exit", BPF_TRACE_FEXIT, std::bind_front(&KernelHooks::load_copies, this, SITE_EXIT)) {
  for (const FunctionPlan& function : plan.functions) {
    if (!function.sites.empty()) functions_.push_back({&function});
  }
}

void KernelHooks::configure(probes_bpf& object) {
  if (functions_.empty()) return;
  load_programs({object.progs.on_kernel_entry, object.progs.on_kernel_exit});
  bpf_map__set_max_entries(object.maps.kernel_drafts, session_.probes.plan().possible_cpus * KERNEL_DRAFTS_PER_CPU);
  bpf_map__set_max_entries(object.maps.idle_threads, 1);
  object.rodata->function_settings.idle_in_scope = !session_.options.scope.names_tasks();
}

/// The original needs a function too, though it is never attached.
void KernelHooks::load_copies(site_role role, const bpf_program* program, bpf_prog_load_opts& options) {
  for (Hooked& function : functions_) {
    bpf_prog_load_opts copy = options;
    copy.attach_btf_id = static_cast<std::uint32_t>(function.plan->sites[0].offset);
    Fd& loaded = function.programs.at(role) = load_program_copy(program, copy);
    if (!loaded) function.error = errno;
    if (loaded || options.attach_btf_id == 0) options.attach_btf_id = copy.attach_btf_id;
  }
  if (std::ranges::count(functions_, 0, &Hooked::error) == 0) session_.failure = refusal(functions_[0]);
}

Error KernelHooks::refusal(const Hooked& function) {
  return errno_error("the kernel refuses to hook " + function.plan->name, function.error,
                     "that takes Linux 5.19 with CONFIG_DYNAMIC_FTRACE_WITH_DIRECT_CALLS=y, and a function that ftrace "
                     "can trace: try its caller");
}

void KernelHooks::attach(SiteTable& sites, ProbeKeeper& keeper) {
  for (Hooked& function : functions_) {
    const std::uint32_t number = sites.add_function(*function.plan);
    std::vector<Fd> links;
    for (const ProbeSite& site : function.plan->sites) {
      if (function.error != 0) break;
      bpf_link_create_opts options{};
      options.sz = sizeof(options);
      options.tracing.cookie = sites.add_site(number, site, true);
      const bpf_attach_type type = site.role == SITE_ENTRY ? BPF_TRACE_FENTRY : BPF_TRACE_FEXIT;
      if (!links.emplace_back(bpf_link_create(function.programs.at(site.role).get(), 0, type, &options))) {
        function.error = errno;
      }
    }
    if (function.error != 0) continue;
    keeper.keep_kernel_hooks(std::move(links));
    for (const Fd& program : function.programs) session_.probes.programs.push_back(program.get());
  }
  const bool has_none = std::ranges::count(functions_, 0, &Hooked::error) == 0;
  for (const Hooked& function : functions_) {
    if (has_none) throw refusal(function);
    if (function.error != 0) session_.options.functions.on_note(refusal(function).what());
  }
}

}  // namespace waitscope
