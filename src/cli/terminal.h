// The person at the program: messages and progress on standard error, and their request to stop.
#pragma once

#include <csignal>
#include <string>
#include <string_view>
#include <thread>

#include "skipstone/warehouse.h"

namespace skipstone::cli {

void print_notice(const std::string& message);
void print_error(std::string_view message);
bool shows_progress();

// While one exists, SIGINT and SIGTERM are noted instead of ending the process. A second signal does end it,
// which is as safe for a table as any crash. Scopes nest; leaving the outermost forgets the signal.
class SignalScope {
 public:
  SignalScope();
  SignalScope(const SignalScope&) = delete;
  SignalScope& operator=(const SignalScope&) = delete;
  ~SignalScope();

 private:
  struct sigaction previous_interrupt_{};
  struct sigaction previous_terminate_{};
};

int noted_signal();  // 0 when there is none
void throw_if_interrupted();

// While one exists, a noted signal interrupts the warehouse, and a terminal shows its progress.
class Watcher {
 public:
  explicit Watcher(Warehouse& warehouse);

 private:
  SignalScope signals_;
  std::jthread thread_;
};

}  // namespace skipstone::cli
