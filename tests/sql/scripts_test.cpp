// Runs each case of tests/sql/scripts/*.test as one test, on a new warehouse.
//
//   === What it shows          opens a case; the lines before the first case open every one
//   SELECT ...;                a statement, up to a line that ends in a semicolon; it must succeed
//   @name SELECT ...;          the same on another connection, which is read-only if named read_only
//   > 1|a|NULL                 a row that it must give, in any order unless it has an ORDER BY
//   > (no rows)
//   ! not found: some words    the kind of error that it must give instead, and part of the message
//   % also without skipping    runs each SELECT that has rows listed again, with skipping off
//
// {dir} is a folder that holds the warehouse, and {data} is that of the outside test data.
#include <fstream>
#include <map>
#include <optional>

#include "support/sql.h"

namespace skipstone::testing {
namespace {

constexpr const char* kFolder = "tests/sql/scripts";

struct Step {
  int line = 0;
  std::string connection;  // empty for the first one
  std::string sql;
  std::optional<Rows> rows;
  std::optional<std::string> error;  // "kind: words"
};

struct Case {
  std::string name;
  int line = 0;
  bool also_without_skipping = false;
  std::vector<Step> steps;
};

bool take_prefix(std::string& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.erase(0, prefix.size());
  return true;
}

// "A NULL is kept" becomes ANULLIsKept.
std::string test_name(std::string_view words) {
  std::string name;
  bool starts_word = true;
  for (const unsigned char letter : words) {
    if (std::isalnum(letter) != 0) name += static_cast<char>(starts_word ? std::toupper(letter) : letter);
    starts_word = std::isalnum(letter) == 0 && letter != '\'';
  }
  return name;
}

// What comes before the first case opens each of them.
std::vector<Case> parse_script(const std::filesystem::path& path) {
  std::vector<Case> cases(1);
  std::ifstream file(path);
  int number = 0;
  for (std::string line; std::getline(file, line);) {
    ++number;
    std::vector<Step>& steps = cases.back().steps;
    const auto refuse = [&](std::string_view problem) {
      throw std::runtime_error(fmt::format("{}:{}: {}", path.string(), number, problem));
    };
    const auto last_step = [&]() -> Step& {
      if (steps.empty()) refuse("an outcome needs a statement before it");
      return steps.back();
    };
    if (line.empty() || line.starts_with("--")) continue;
    if (take_prefix(line, "=== ")) {
      cases.push_back({test_name(line), number, cases[0].also_without_skipping, cases[0].steps});
    } else if (line == "% also without skipping") {
      cases.back().also_without_skipping = true;
    } else if (line == "> (no rows)") {
      last_step().rows.emplace();
    } else if (take_prefix(line, "> ") || take_prefix(line, ">")) {
      if (!last_step().rows) last_step().rows.emplace();
      last_step().rows->push_back(line);
    } else if (take_prefix(line, "! ")) {
      last_step().error = line;
    } else {
      Step step{.line = number};
      if (take_prefix(line, "@")) {
        step.connection = line.substr(0, line.find(' '));
        line.erase(0, step.connection.size() + 1);
      }
      for (step.sql = line; !step.sql.ends_with(';'); step.sql += "\n" + line, ++number) {
        if (!std::getline(file, line) || line.starts_with("> ") || line.starts_with("! ") ||
            line.starts_with("=== ")) {
          refuse("the statement lacks its semicolon");
        }
      }
      steps.push_back(std::move(step));
    }
  }
  if (cases.size() == 1) throw std::runtime_error(path.string() + " has no case");
  cases.erase(cases.begin());
  return cases;
}

std::string describe(const Error& error) {
  constexpr std::array kKinds = {"invalid", "not found", "unsupported",    "corrupt",
                                 "io",      "conflict",  "commit unknown", "cancelled"};
  return fmt::format("{}: {}", kKinds.at(static_cast<size_t>(error.kind())), error.what());
}

class ScriptTest : public SqlTest {
 public:
  ScriptTest(std::string file, Case script) : file_(std::move(file)), script_(std::move(script)) {}

  void TestBody() override {
    for (const Step& step : script_.steps) {
      if (step.sql.find("{data}") != std::string::npos) SKIPSTONE_NEEDS_TEST_DATA();
      const ::testing::ScopedTrace trace(file_.c_str(), step.line, step.sql);
      ASSERT_NO_FATAL_FAILURE(step.error ? expect_error(step) : expect_success(step));
    }
  }

 private:
  std::string expand(std::string text) const {
    for (const auto& [mark, path] : {std::pair<std::string, std::string>("{dir}", dir.path()),
                                     std::pair<std::string, std::string>("{data}", test_data())}) {
      for (size_t at = 0; (at = text.find(mark, at)) != std::string::npos; at += path.size())
        text.replace(at, mark.size(), path);
    }
    return text;
  }

  Warehouse& connection_of(const Step& step) {
    if (step.connection.empty()) return warehouse;
    if (!others_.contains(step.connection)) {
      Options other = options();
      other.read_only = step.connection == "read_only";
      others_.emplace(step.connection, connect(other));
    }
    return others_.at(step.connection);
  }

  void expect_error(const Step& step) {
    const size_t colon = step.error->find(": ");
    ASSERT_NE(colon, std::string::npos) << "An error is written as \"! kind: words\"";
    try {
      connection_of(step).run(expand(step.sql));
      FAIL() << "It succeeded, but should fail with " << *step.error;
    } catch (const Error& error) {
      EXPECT_THAT(describe(error), ::testing::StartsWith(step.error->substr(0, colon + 2)));
      EXPECT_THAT(error.what(), ::testing::HasSubstr(expand(step.error->substr(colon + 2))));
    }
  }

  void expect_rows(const Step& step) {
    Rows actual = rows_of(connection_of(step).run(expand(step.sql)));
    if (!step.rows) return;
    Rows expected;
    for (const std::string& row : *step.rows) expected.push_back(expand(row));
    if (step.sql.find("ORDER BY") == std::string::npos) {
      std::ranges::sort(actual);
      std::ranges::sort(expected);
    }
    EXPECT_EQ(actual, expected);
  }

  void expect_success(const Step& step) {
    try {
      expect_rows(step);
      if (!script_.also_without_skipping || !step.rows || !step.sql.starts_with("SELECT")) return;
      SCOPED_TRACE("without skipping");
      connection_of(step).run("SET skipstone_skipping = false");
      expect_rows(step);
      connection_of(step).run("RESET skipstone_skipping");
    } catch (const Error& error) {
      FAIL() << describe(error);
    }
  }

  std::string file_;
  Case script_;
  std::map<std::string, Warehouse> others_;
};

int register_scripts() {
  int count = 0;
  std::error_code missing;
  for (const auto& entry : std::filesystem::directory_iterator(kFolder, missing)) {
    const std::string file = entry.path().string();
    const std::string suite = test_name(entry.path().stem().string()) + "Script";
    for (const Case& script : parse_script(entry.path())) {
      ::testing::RegisterTest(suite.c_str(), script.name.c_str(), nullptr, nullptr, file.c_str(), script.line,
                              [=]() -> ScriptTest* { return new ScriptTest(file, script); });
      ++count;
    }
  }
  return count;
}

const int script_cases = register_scripts();

TEST(Scripts, AreFound) { EXPECT_GT(script_cases, 0) << "Run sql_tests from the repository's root"; }

}  // namespace
}  // namespace skipstone::testing
