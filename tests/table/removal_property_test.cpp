// Tables and views that share, nest, adopt and copy files, under random upkeep. Whatever was not dropped
// keeps every file that it needs, and nothing done in a copy of the warehouse changes anything outside the
// copy.
#include <random>

#include "support/catalogs.h"

namespace skipstone::table {
namespace {

namespace fs = std::filesystem;

class RandomUpkeep : public testing::CatalogTest, public ::testing::WithParamInterface<int> {
 protected:
  struct Entry {
    std::string folder;
    std::vector<std::string> needs;
    std::vector<std::string> data_files;
    bool is_writable = true;
  };

  bool one_in(unsigned n) { return random() % n == 0; }
  template <typename Range>
  auto any_of(const Range& range) {
    return *std::next(range.begin(), static_cast<ptrdiff_t>(random() % range.size()));
  }
  std::string fresh(const char* kind) { return kind + std::to_string(++serial); }

  std::string respelled(const std::string& location) {
    std::string path = io::local_path(location);
    if (!io::is_inside(path, dir / "w") || one_in(2)) return path;
    return one_in(2) ? "file://" + path : dir / "link" + path.substr((dir / "w").size());
  }

  // By planning each snapshot, as a query would.
  void note_needs() {
    const TablePtr table = latest();
    Entry& entry = entries[name.table];
    entry.folder = io::canonical(table->metadata().location);
    entry.needs = {table->metadata_location()};
    entry.data_files.clear();
    for (const iceberg::Snapshot& snapshot : table->metadata().snapshots) {
      entry.needs.push_back(snapshot.manifest_list);
      for (const auto& manifest : iceberg::read_manifest_list(*storage, snapshot))
        entry.needs.push_back(manifest.path);
      for (const FileTask& task : table->plan(snapshot).tasks) {
        entry.data_files.push_back(task.file().path);
        for (const auto& deletes : task.deletes) entry.needs.push_back(deletes->file.path);
      }
    }
    std::ranges::copy(entry.data_files, std::back_inserter(entry.needs));
  }

  std::string some_folder() {
    if (entries.empty() || one_in(3)) return dir / (one_in(4) ? fresh("outside/f") : fresh("w/main/f"));
    const std::string theirs = any_of(entries).second.folder;
    return respelled(one_in(3) ? theirs : io::join(theirs, fresh(one_in(2) ? "data/f" : "f")));
  }

  void add_entry() {
    if (one_in(6)) {
      const std::string view = fresh("v");
      const std::string location = some_folder();
      entries[view] = {io::canonical(location), {create_view(view, location)}, {}, false};
      return;
    }
    iceberg::Properties properties{{"write.metadata.previous-versions-max", "1"},
                                   {"commit.manifest.min-count-to-merge", "3"}};
    if (one_in(3)) properties["write.data.path"] = one_in(2) ? dir / "shared" : some_folder();
    if (one_in(6)) properties["write.metadata.path"] = dir / "shared";
    const std::string location = some_folder();
    create_at(fresh("t"), location, properties);
    note_needs();
  }

  void adopt() {
    const std::vector<std::string> theirs = any_of(entries).second.data_files;
    std::string path =
        theirs.empty() || one_in(3) ? dir / fmt::format("raw/f.{}", random() % 3) : respelled(any_of(theirs));
    if (one_in(4) && storage->exists(path)) {
      const std::string target = io::local_path(path);
      fs::create_symlink(target, path = dir / fresh("link."));
    }
    if (std::ranges::count(entries[name.table].data_files, path) == 0) add_path(path);
  }

  void write() {
    const std::vector<FileTask> tasks = latest()->plan().tasks;
    const unsigned action = random() % (tasks.empty() ? 4 : 8);
    if (action == 0) add({data(fresh("own"))});
    if (action == 1) add_path(io::join(folder(), fresh("data/unmarked.")));
    if (action == 2) adopt();
    if (action == 3) data(fresh("stray"));
    if (action == 4) {
      files["victim"] = any_of(tasks).file();
      add({position_deletes(fresh("deletes"), "victim")});
    }
    if (action > 4) change({{data(fresh("own"))}, {any_of(tasks).file()}});
    note_needs();
  }

  // Returns whether the table is still there.
  bool upkeep() {
    const unsigned action = random() % 7;
    try {
      if (action < 3) removed += expire_all().data_files;
      if (action >= 3 && action < 6) removed += std::ssize(remove_orphans());
      if (action == 6) removed += purge();
      return action != 6;
    } catch (const Error& error) {
      EXPECT_THAT(error.what(),
                  ::testing::AnyOf(::testing::HasSubstr("also uses"), ::testing::HasSubstr("cannot be read"),
                                   ::testing::HasSubstr("is read-only")));
      return true;
    }
  }

  void upkeep_in_original() {
    // For a while, another table cannot even be read.
    const auto [other, entry] = any_of(entries);
    const bool hides = other != name.table && one_in(8) && entry.is_writable &&
                       entry.needs.front() != latest()->metadata_location();
    const std::string hidden = io::local_path(entry.needs.front());
    if (hides) fs::rename(hidden, dir / "hidden");
    const bool remains = upkeep();
    if (hides) fs::rename(dir / "hidden", hidden);
    remains ? note_needs() : static_cast<void>(entries.erase(name.table));
  }

  void register_again() {
    const std::string location = latest()->metadata_location();
    const bool owned = one_in(2);
    use(fresh("r"));
    catalog->register_table(name, respelled(location), owned);
    note_needs();
    entries[name.table].is_writable = owned;
  }

  void make_unloadable() {
    const std::string file = io::canonical(latest()->metadata_location());
    one_in(2) ? tamper(R"("type":"long")", R"("type":"no such type")")
              : tamper(R"("format-version":2)", R"("format-version":9)");
    for (auto& [table, entry] : entries) entry.is_writable &= io::canonical(entry.needs.front()) != file;
  }

  void experiment_in_a_copy() {
    copy_folder("w", "copy");
    const auto before = everything_outside("copy");
    reopen("copy");
    const bool is_relocated = !one_in(3);
    if (is_relocated) relocate();
    for (const auto& [table, entry] : entries) {
      use(table);
      if (!entry.is_writable) continue;
      if (!latest()->version().copy_origin) add({data(fresh("own"))});
      for (int i = 0; i < 3 && upkeep(); ++i) continue;
    }
    EXPECT_EQ(everything_outside("copy"), before);
    reopen();
    fs::remove_all(dir / "copy");
  }

  void step() {
    if (entries.size() < 3 || one_in(10)) return add_entry();
    const auto [table, entry] = any_of(entries);
    use(table);
    if (!entry.is_writable) {
      if (!one_in(5)) return;
      catalog::Sqlite(dir / "w/catalog.db")
          .execute("DELETE FROM iceberg_tables WHERE table_name = ?1", {table});
      entries.erase(table);
      return;
    }
    const unsigned action = random() % 40;
    if (action < 24) return write();
    if (action < 36) return upkeep_in_original();
    if (action < 38) return register_again();
    action == 38 ? make_unloadable() : experiment_in_a_copy();
  }

  std::mt19937 random{static_cast<unsigned>(GetParam())};
  std::map<std::string, Entry> entries;
  int serial = 0;
  int64_t removed = 0;
};

TEST_P(RandomUpkeep, LeavesEveryTableThatWasNotDroppedWhole) {
  catalog->create_namespace("other");
  fs::create_directory_symlink(dir / "w", dir / "link");
  for (int number = 0; number < 150; ++number) {
    step();
    for (const auto& [table, entry] : entries) {
      for (const std::string& file : entry.needs)
        ASSERT_TRUE(storage->exists(file)) << "At step " << number << ", " << table << " lost " << file;
    }
  }
  EXPECT_GT(removed, 0);
}

INSTANTIATE_TEST_SUITE_P(Seed, RandomUpkeep, ::testing::Range(0, 6));

}  // namespace
}  // namespace skipstone::table
