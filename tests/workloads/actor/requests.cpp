// A server whose requests are calls of `handle_request`, of which every tenth meets some trouble.
#include <unistd.h>

#include <array>
#include <atomic>
#include <mutex>

#include "role.hpp"

namespace actor {

// Not local, so that their names are plain in stacks and for probes.
[[gnu::noinline]] void handle_request(long number, const std::function<void()>& trouble) {
  for (int i = 0; i < 50'000; ++i) asm volatile("");
  if (number % 10 == 9) trouble();
  asm volatile("");
}

[[gnu::noinline]] void back_off() {
  nap_ms(4);
  asm volatile("");
}

[[gnu::noinline]] void rehash_table() {
  compute_ms(40);
  asm volatile("");
}

namespace {

std::mutex stock_mutex;

[[noreturn]] void serve_requests(const std::function<void()>& trouble, const std::function<void()>& between = [] {}) {
  say_ready();
  for (long number = 0;; ++number) {
    handle_request(number, trouble);
    nap_ms(10);
    if (number % 10 == 8) between();
  }
}

/// Returns once the thread `flusher` holds the mutex, which it keeps for `ms`.
std::function<void()> lend_mutex_for(long ms) {
  static std::atomic<bool> is_wanted = false;
  start_thread("flusher", [ms] {
    for (;; nap_ms(1)) {
      if (!is_wanted) continue;
      const std::lock_guard lock(stock_mutex);
      is_wanted = false;
      nap_ms(ms);
    }
  });
  return [] {
    for (is_wanted = true; is_wanted;) nap_ms(1);
  };
}

void take_stock() { const std::lock_guard lock(stock_mutex); }

// [MS]
void requests_behind_lock(const Words& words) {
  serve_requests(take_stock, lend_mutex_for(words.empty() ? 40 : std::stol(words[0])));
}

void requests_beside_lock(const Words& /*words*/) {
  const std::function<void()> lend = lend_mutex_for(150);
  serve_requests([] {},
                 [&] {
                   lend();
                   take_stock();
                 });
}

/// Its answers take less time than an idle sleep needs to be told, and come from another process.
void requests_over_pipe(const Words& /*words*/) {
  std::array<int, 2> asks{};
  std::array<int, 2> answers{};
  must(pipe(asks.data()), "pipe");
  must(pipe(answers.data()), "pipe");
  char byte = 0;
  if (must(fork(), "fork") == 0) {
    name_thread("helper");
    close(asks[1]);
    while (read(asks[0], &byte, 1) == 1) {
      compute_ms(5);
      must(write(answers[1], &byte, 1), "write");
    }
    _exit(0);
  }
  serve_requests([&] {
    must(write(asks[1], &byte, 1), "write");
    must(read(answers[0], &byte, 1), "read");
  });
}

// ADDRESS
void requests_to_peer(const Words& words) { serve_requests(asker_of(words.at(0))); }

}  // namespace

Roles request_roles() {
  return {{"requests", [](const Words&) { serve_requests([] {}); }},
          {"requests-backing-off", [](const Words&) { serve_requests(back_off); }},
          {"requests-rehashing", [](const Words&) { serve_requests(rehash_table); }},
          {"requests-behind-lock", requests_behind_lock},
          {"requests-beside-lock", requests_beside_lock},
          {"requests-over-pipe", requests_over_pipe},
          {"requests-to-peer", requests_to_peer}};
}

}  // namespace actor
