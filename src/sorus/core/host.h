#pragma once

#include <string>

namespace sorus {

class Error;

// A place in the user's program. It is cheap to record and becomes text only in a message.
struct Site {
  const void* code = nullptr;
  int offset = 0;

  explicit operator bool() const { return code != nullptr; }
};

struct SourceLine {
  std::string file;
  int number = 0;
  std::string text;
};

// The language that drives the engine. The default knows no lines and holds no lock, which suits a
// C++ program; the Python bindings install their own.
struct Host {
  // The user's innermost line on this thread.
  Site (*locate)() = [] { return Site{}; };
  SourceLine (*describe)(Site) = [](Site) { return SourceLine{}; };
  // Let the host's other threads run during long native work, and take the lock back.
  void* (*unlock)() = []() -> void* { return nullptr; };
  void (*relock)(void* token) = [](void*) {};
  // Shows a problem that the program survives. If null, it is printed. Call `sorus::warn`.
  void (*warn)(const Error&) = nullptr;
};

inline Host& host() {
  static constinit Host instance;
  return instance;
}

class HostUnlocked {
 public:
  HostUnlocked() : token_(host().unlock()) {}
  ~HostUnlocked() { host().relock(token_); }
  HostUnlocked(const HostUnlocked&) = delete;
  HostUnlocked& operator=(const HostUnlocked&) = delete;

 private:
  void* token_;
};

}  // namespace sorus
