// A subcommand of the program. Each is one file of src/cli/commands, which defines a Command and registers
// it:
//
//   const Registration<Drop> registration({.name = "drop", .summary = "Drop a table",
//                                          .examples = {"skipstone drop flights"}});
//
// Commands are thin: most fill a request and pass it to the connection. They report failure by throwing
// skipstone::Error or UsageError, which the program prints and turns into its exit status.
#pragma once

#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace skipstone::cli {

class Context;  // cli/context.h

// Arguments that parse but make no sense together. Exit status 2.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Argument {
  std::string name;  // "TABLE" is positional; "--where" and "-o,--output" are options
  std::string help;
  std::string value_name = "TEXT";  // shown in the help of an option that takes a value
  bool required = false;
  std::vector<std::string> excludes;  // options declared earlier, each by one of its names
};

// Binds arguments to variables, which are filled before Command::run. It hides the argument parser, whose
// header is slow to compile.
class Arguments {
 public:
  virtual ~Arguments() = default;
  virtual void add(const Argument& argument, std::string& value) = 0;
  // A positional takes all that remain; an option takes one value each time it is given.
  virtual void add(const Argument& argument, std::vector<std::string>& values) = 0;
  virtual void add(const Argument& argument, bool& flag) = 0;
};

class Command {
 public:
  virtual ~Command() = default;
  virtual void declare(Arguments& arguments) = 0;
  virtual void run(Context& context) = 0;
};

struct CommandInfo {
  std::string name;
  std::string summary;
  std::vector<std::string> examples;  // whole command lines
  std::function<std::unique_ptr<Command>()> make;
};

inline std::vector<CommandInfo>& registered_commands() {
  static std::vector<CommandInfo> commands;
  return commands;
}

template <typename T>
struct Registration {
  explicit Registration(CommandInfo info) {
    info.make = [] { return std::make_unique<T>(); };
    registered_commands().push_back(std::move(info));
  }
};

}  // namespace skipstone::cli
