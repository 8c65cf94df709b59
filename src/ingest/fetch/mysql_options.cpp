#include "ingest/fetch/mysql_options.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "ingest/text/spelling.h"

namespace skipstone::ingest {
namespace {

namespace fs = std::filesystem;

constexpr int kDeepestInclude = 10;

bool remove_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

// Without its quotes, its escapes and any comment after it.
std::string value_of(std::string_view text) {
  static const std::map<char, char> kEscapes = {{'b', '\b'}, {'t', '\t'},  {'n', '\n'}, {'r', '\r'},
                                                {'s', ' '},  {'\\', '\\'}, {'"', '"'},  {'\'', '\''}};
  const bool is_quoted = text.starts_with('"') || text.starts_with('\'');
  if (!is_quoted) text = trimmed(text.substr(0, std::min(text.find(" #"), text.find("\t#"))));
  std::string value;
  for (size_t i = is_quoted ? 1 : 0; i < text.size() && !(is_quoted && text[i] == text[0]); ++i) {
    const bool is_escape = text[i] == '\\' && i + 1 < text.size() && kEscapes.contains(text[i + 1]);
    value += is_escape ? kEscapes.at(text[++i]) : text[i];
  }
  return value;
}

// A file that is missing or unreadable is passed over, as MySQL's own programs do.
void read_file(const fs::path& path, int depth, MySqlOptions& options) {
  if (depth > kDeepestInclude) {
    fail(ErrorKind::kInvalidInput, "{}: option files include each other more than {} deep", path.string(),
         kDeepestInclude);
  }
  std::ifstream file(path);
  bool is_for_clients = false;
  for (std::string text; std::getline(file, text);) {
    std::string_view line = text;
    remove_prefix(line, "\xEF\xBB\xBF");  // a byte order mark
    line = trimmed(line.substr(0, line.find('\r')));
    if (remove_prefix(line, "!includedir")) {
      std::error_code missing;
      for (const fs::path& each : std::set<fs::path>(fs::directory_iterator(trimmed(line), missing), {})) {
        if (each.extension() == ".cnf") read_file(each, depth + 1, options);
      }
    } else if (remove_prefix(line, "!include")) {
      read_file(trimmed(line), depth + 1, options);
    } else if (remove_prefix(line, "[")) {
      const std::string group = to_lower(trimmed(line.substr(0, line.find(']'))));
      is_for_clients = group == "client" || group == "client-server" || group == "client-mariadb";
    } else if (is_for_clients && !line.empty() && line[0] != '#' && line[0] != ';') {
      const size_t end = std::min(line.find_first_of("=#"), line.size());
      std::string name = to_lower(trimmed(line.substr(0, end)));
      replace_all(name, "_", "-");
      std::string_view plain = name;
      remove_prefix(plain, "loose-");
      line.remove_prefix(end);
      options[std::string(plain)] = remove_prefix(line, "=") ? value_of(trimmed(line)) : "";
    }
  }
}

}  // namespace

MySqlOptions read_mysql_option_files() {
  MySqlOptions options;
  read_file("/etc/my.cnf", 0, options);
  read_file("/etc/mysql/my.cnf", 0, options);
  for (const auto& [variable, name] :
       {std::pair("MYSQL_HOME", "my.cnf"), {"MARIADB_HOME", "my.cnf"}, {"HOME", ".my.cnf"}}) {
    if (const char* folder = std::getenv(variable)) read_file(fs::path(folder) / name, 0, options);
  }
  return options;
}

}  // namespace skipstone::ingest
