// specimen_outer calls ns::Type::method, which calls inner, which calls back. Only the first is exported.

typedef void (*Callback)(void* argument, void* return_address);

// The empty statements keep each call from becoming a jump.
__attribute__((noinline)) static void inner(Callback callback, void* argument) {
  callback(argument, __builtin_return_address(0));
  __asm__ volatile("");
}

static void method(Callback callback, void* argument) __asm__("_ZN2ns4Type6methodEi");
__attribute__((noinline)) static void method(Callback callback, void* argument) {
  inner(callback, argument);
  __asm__ volatile("");
}

__attribute__((noinline)) void specimen_outer(Callback callback, void* argument) {
  method(callback, argument);
  __asm__ volatile("");
}

void __specimen_outer(Callback callback, void* argument) __attribute__((alias("specimen_outer")));

// It ends well past the part of .bss that the file maps.
static char locks[1 << 20] __asm__("_ZN2ns5locksE");
void* specimen_locks(void) { return locks; }
int specimen_counter = 1;

// Room for a test to write a name of its own over this one.
#define TIMES_8(text) text text text text text text text text
void long_name(void) __asm__("long_name_" TIMES_8(TIMES_8("0123456789")));
void long_name(void) {}
void* specimen_long_name(void) { return (void*)long_name; }
