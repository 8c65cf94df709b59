// Gives each key of JSON files one spelling. Names in a table ignore case and are never empty, while "id",
// "ID" and "" are three keys to a JSON reader, which would leave the values of the last two behind.
#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "ingest/text/text_file.h"

namespace skipstone::ingest {

class JsonKeys {
 public:
  // Whether the file spells a key otherwise than the first record that has it. Fails where one object holds
  // a key twice. Text that is not JSON passes, for the reader to refuse.
  bool needs_respelling(const InputFile& file) { return scan(file, nullptr); }
  void write_respelled_copy(const InputFile& file, const std::string& path);

  const std::vector<std::string>& notes() const { return notes_; }

 private:
  struct Key {
    size_t number = 0;
    size_t parent = 0;
    std::string spelling;
    int64_t last_object = -1;
    bool is_noted = false;
    Key* next = nullptr;  // the key that followed it last time, and likely will again
  };
  struct Container {
    size_t key = 0;       // the number of the key that it is the value of; 0 for a record
    int64_t object = -1;  // -1 for an array
  };

  bool scan(const InputFile& file, TextSink* copy);
  Key& find(const std::string& spelling, size_t parent);
  const Key& meet(const std::string& spelling, const Container& parent, const InputFile& file, int64_t line);

  std::unordered_map<std::string, Key> keys_;  // by the parent's number and the name in lower case
  Key* previous_ = nullptr;
  int64_t objects_ = 0;
  std::vector<std::string> notes_;
};

}  // namespace skipstone::ingest
