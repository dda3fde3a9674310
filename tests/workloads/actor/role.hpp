// The parts that `actor` plays in the scenes of tests/stalls: victims, culprits and healthy programs.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

namespace actor {

using Words = std::vector<std::string>;
using Roles = std::map<std::string, void (*)(const Words&)>;

Roles lock_roles();
Roles stream_roles();
Roles resource_roles();
Roles idle_roles();
Roles request_roles();

/// Connects to the role `answer`. What it returns asks once, and waits for the reply.
std::function<void()> asker_of(const std::string& address);

/// Exits if a call failed, and otherwise passes its result on.
long must(long result, const char* action);
int must_open(const std::string& path, int flags);
/// Tells the scene that the part is under way.
void say_ready();
void name_thread(const std::string& name);
void start_thread(const std::string& name, const std::function<void()>& body);
[[noreturn]] void rest();

double clock_ms();
void nap_ms(long ms);
/// By the clock on the wall.
void spin_ms(long ms);
/// By the thread's CPU time.
void compute_ms(long ms);

/// A thread may use the lowest or the highest of the CPUs that the program began with.
enum class Cpu { first, last };
int move_to(Cpu cpu);

}  // namespace actor
