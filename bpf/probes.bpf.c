// All probes make one object, since they share their state. The loader picks those that a command needs.
#include "bpf/account_visits.bpf.h"
#include "bpf/bystanders.bpf.h"
#include "bpf/calls.bpf.h"
#include "bpf/kernel_functions.bpf.h"
#include "bpf/outsiders.bpf.h"
#include "bpf/preemptible_calls.bpf.h"
#include "bpf/samples.bpf.h"
#include "bpf/sched.bpf.h"
#include "bpf/symbols.bpf.h"
#include "bpf/tracepoints.bpf.h"
#include "bpf/user_functions.bpf.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";
