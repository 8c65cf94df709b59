#include "table/transaction.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "base/clock.h"
#include "base/error.h"
#include "base/jitter.h"
#include "base/text.h"
#include "iceberg/metadata/properties.h"
#include "io/disk_full.h"
#include "io/location.h"
#include "io/s3/settings.h"
#include "table/conflicts.h"
#include "table/file_change.h"
#include "table/removal.h"
#include "table/table_files.h"

namespace skipstone::table {
namespace {

using iceberg::DataFile;
using iceberg::Properties;
using iceberg::TableMetadata;
using Locations = std::vector<std::string>;

// Returns whether it changed anything.
using Step = std::function<bool(Draft&)>;

constexpr std::string_view kFormatVersion = "format-version";

void set_format_version(TableMetadata& table, const std::string& value) {
  if (value != "2" && value != "3")
    fail(ErrorKind::kUnsupported, "format-version must be 2 or 3, not '{}'", value);
  const int version = value.front() - '0';
  if (version < table.format_version) {
    fail(ErrorKind::kInvalidInput, "format-version cannot go back from {} to {}", table.format_version,
         version);
  }
  table.format_version = version;
  if (table.table_uuid.empty()) table.table_uuid = random_uuid();
}

void put_properties(TableMetadata& table, const Properties& values) {
  for (const auto& [key, value] : values) {
    if (key == kFormatVersion) {
      set_format_version(table, value);
      continue;
    }
    iceberg::validate_property(key, value);
    // A relative folder would be another one for each process.
    const bool is_folder = key == "write.data.path" || key == "write.metadata.path";
    table.properties[key] = is_folder ? io::canonical(value) : value;
  }
}

// What a replaced table keeps: the properties that govern its history.
bool outlives_replacement(std::string_view key) {
  return key.starts_with("history.") || key == "gc.enabled" || key == "write.metadata.path" ||
         key == kCopyIdProperty;
}

// A catalog says how a table's objects are to be encrypted only for the folders that it knows the table to
// have.
void extend_store_policy(const Table& table) {
  io::Storage& storage = *table.storage();
  io::Properties policy = storage.properties_for(table.metadata().location);
  std::erase_if(policy, [](const auto& entry) { return !io::is_store_policy(entry.first); });
  for (const std::string& folder : folders_of(table.metadata())) {
    const io::Properties known = storage.properties_for(folder);
    if (const io::Properties wanted = io::layered(policy, known); io::is_s3(folder) && wanted != known)
      storage.grant(io::canonical(folder) + "/", wanted, [] {});
  }
}

// New snapshots take the time of the commit. Only the last was ever current, so only it is logged.
void stamp(TableMetadata& next, const TableMetadata* base) {
  const int64_t last = next.snapshot_log.empty() ? 0 : next.snapshot_log.back().timestamp_ms;
  const int64_t now = std::max(now_ms(), last + 1);
  for (iceberg::Snapshot& snapshot : next.snapshots) {
    if (base == nullptr || snapshot.sequence_number > base->last_sequence_number) snapshot.timestamp_ms = now;
  }
  if (next.current_snapshot_id && (base == nullptr || next.current_snapshot_id != base->current_snapshot_id))
    next.snapshot_log.push_back({now, *next.current_snapshot_id});
  next.last_updated_ms = std::max(next.last_updated_ms, now);
}

class Backoff {
 public:
  explicit Backoff(const Table& table)
      : retries_left_(table.integer_property("commit.retry.num-retries", 20)),
        wait_ms_(table.integer_property("commit.retry.min-wait-ms", 10)),
        longest_wait_ms_(table.integer_property("commit.retry.max-wait-ms", 1000)),
        time_left_ms_(table.integer_property("commit.retry.total-timeout-ms", 1'800'000)) {}

  // False once it is time to give up.
  bool wait() {
    wait_ms_ = std::clamp<int64_t>(wait_ms_, 0, std::max<int64_t>(longest_wait_ms_, 0));
    if (retries_left_-- <= 0 || wait_ms_ > time_left_ms_) return false;
    const int64_t wait = jittered(wait_ms_);
    std::this_thread::sleep_for(std::chrono::milliseconds(wait));
    time_left_ms_ -= wait;
    wait_ms_ *= 2;
    return true;
  }

 private:
  int64_t retries_left_;
  int64_t wait_ms_;
  int64_t longest_wait_ms_;
  int64_t time_left_ms_;
};

}  // namespace

class Transaction::State {
 public:
  // `is_new` if the transaction creates the table, which then is in the catalog only if it has to be.
  State(TablePtr table, bool is_new)
      : seen_(is_new && table->metadata_location().empty() ? nullptr : table),
        base_(seen_),
        staged_(std::move(table)),
        has_changes_(is_new),
        is_new_(is_new) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() { abort(); }

  const TablePtr& table() const { return staged_; }
  bool has_changes() const { return has_changes_; }
  void depends_on(prune::Predicate filter) { reads_.push_back(std::move(filter)); }
  void on_full_disk(std::function<bool()> free_some) { free_some_ = std::move(free_some); }

  // A blind step is right on any version, so it may move on to the latest if expiry has overtaken this one.
  void stage(Step step, bool is_blind = true) {
    check_open();
    for (bool done = false; !done;) {
      try {
        has_changes_ |= run(step);
        done = true;
      } catch (const Error& error) {
        if (!is_overtaken(error)) throw;
        if (!is_blind || !steps_.empty()) fail_expired();
        rebase(load_latest());
      }
    }
    steps_.push_back(std::move(step));
  }

  void stage_files(FileChange::Kind kind, FileChanges changes, Properties summary, bool are_adopted = false) {
    Locations files;
    for (const DataFile& file : changes.added) {
      if (files.empty() || files.back() != file.path) files.push_back(file.path);
    }
    Locations manifests;
    try {
      check_open();
      staged_->check_writable();
      const auto change = std::make_shared<const FileChange>(
          *staged_, kind, std::move(changes), std::move(summary), sequence_to_keep(kind), manifests);
      stage([change](Draft& draft) { return change->apply(draft); }, change->is_blind());
    } catch (const Error& error) {
      remove_all(manifests);
      if (!are_adopted) remove_all(files);
      if (is_overtaken(error)) fail_expired();
      throw;
    }
    std::ranges::move(files, std::back_inserter(are_adopted ? adopted_ : added_));
    std::ranges::move(manifests, std::back_inserter(added_));
  }

  // Ids of columns, specs and orders are handed out in turn, and staged files already carry them.
  void stage_structure(std::function<void(TableMetadata&)> edit) {
    staged_->check_writable();
    stage([seen = staged_->version().metadata, edit = std::move(edit)](Draft& draft) {
      const TableMetadata& now = draft.next;
      if (now.schema() != seen->schema() || now.last_column_id != seen->last_column_id)
        fail_conflict(draft.before, "has changed the columns");
      if (now.specs != seen->specs || now.sort_orders != seen->sort_orders)
        fail_conflict(draft.before, "has changed the partitioning or the sort order");
      edit(draft.next);
      return true;
    });
  }

  TablePtr commit() {
    check_open();
    try {
      if (has_changes_) commit_with_retries();
    } catch (...) {
      abort();
      throw;
    }
    is_open_ = false;
    return staged_;
  }

  void abort() noexcept {
    if (!std::exchange(is_open_, false)) return;
    remove_all(added_);
    remove_all(of_this_attempt_);
    if (is_new_ && base_) drop_unless_used();
    if (base_) return;
    const std::string& folder = staged_->metadata().location;
    remove_all({io::join(folder, "data"), io::join(folder, "metadata"), folder});
  }

 private:
  void check_open() const {
    if (!is_open_) fail(ErrorKind::kInvalidInput, "The transaction on {} has ended", staged_->name().table);
  }

  void drop_unless_used() const noexcept {
    try {
      if (load_latest()->metadata_location() == seen_->metadata_location())
        seen_->catalog()->drop_table(seen_->name());
    } catch (const std::exception&) {
      return;  // the empty table stays
    }
  }

  void remove_all(const Locations& files) const {
    for (const std::string& file : files) io::try_remove(*staged_->storage(), file);
  }

  // The number of a snapshot that is only staged would change on a retry.
  std::optional<int64_t> sequence_to_keep(FileChange::Kind kind) const {
    const iceberg::Snapshot* snapshot = staged_->current_snapshot();
    if (kind != FileChange::Kind::kRewrite || snapshot == nullptr || !base_ ||
        snapshot->sequence_number > base_->metadata().last_sequence_number)
      return std::nullopt;
    return snapshot->sequence_number;
  }

  bool run(const Step& step) {
    Draft draft{.before = *staged_, .next = staged_->metadata()};
    try {
      if (!step(draft)) return false;
    } catch (...) {
      remove_all(draft.written);
      throw;
    }
    std::ranges::move(draft.written, std::back_inserter(of_this_attempt_));
    const bool has_new_folders = folders_of(draft.next) != folders_of(staged_->metadata());
    staged_ = version_of_table({.metadata = std::make_shared<const TableMetadata>(std::move(draft.next))});
    if (has_new_folders) extend_store_policy(*staged_);
    return true;
  }

  TablePtr version_of_table(catalog::TableVersion version) const {
    return std::make_shared<const Table>(staged_->catalog(), staged_->name(), std::move(version),
                                         staged_->storage());
  }

  TablePtr load_latest() const {
    auto version = staged_->catalog()->load(staged_->name());
    if (!version) fail_conflict(*staged_, "has dropped or renamed the table");
    return version_of_table(*std::move(version));
  }

  // Whether a file is missing because later commits have come, and expiry after them.
  bool is_overtaken(const Error& error) const {
    if (error.kind() != ErrorKind::kNotFound || !base_) return false;
    const TablePtr latest = load_latest();
    return std::ranges::any_of(base_->metadata().snapshots, [&](const iceberg::Snapshot& snapshot) {
      return latest->metadata().find_snapshot(snapshot.snapshot_id) == nullptr;
    });
  }
  [[noreturn]] void fail_expired() const {
    fail_conflict(*staged_, "has expired the snapshot that this transaction read");
  }

  void check_reads(const Table& latest) const {
    if (reads_.empty()) return;
    try {
      check_same_rows(*seen_, latest, prune::Predicate::any_of(reads_));
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kNotFound) fail_expired();
      throw;
    }
  }

  void rebase(TablePtr latest) {
    if (latest->metadata().table_uuid != base_->metadata().table_uuid || !latest->version().owned)
      fail_conflict(*latest, "has put another table in its place");
    if (latest->metadata().format_version != base_->metadata().format_version)
      fail_conflict(*latest, "has changed the format version");
    remove_all(std::exchange(of_this_attempt_, {}));
    staged_ = base_ = std::move(latest);
    for (const Step& step : steps_) run(step);
  }

  void sync(const Locations& files) const {
    if (!files.empty()) staged_->storage()->sync(files, base_ ? staged_->metadata().location : "/");
  }

  void commit_with_retries() {
    // Together, so that each folder is flushed once, and before the turn, which other writers wait for.
    Locations files = added_;
    files.insert(files.end(), of_this_attempt_.begin(), of_this_attempt_.end());
    sync(adopted_);
    sync(files);
    if (!base_) return swap();
    for (Backoff backoff(*staged_); !try_commit();) {
      if (!backoff.wait()) fail_conflict(*staged_, "came first at every attempt");
    }
  }

  // False if another commit came in between.
  bool try_commit() {
    const auto turn = staged_->catalog()->take_turn(base_->version());
    TablePtr latest = load_latest();
    check_reads(*latest);
    try {
      if (latest->metadata_location() != base_->metadata_location()) {
        rebase(std::move(latest));
        sync(of_this_attempt_);
      }
    } catch (const Error& error) {
      if (!is_overtaken(error)) throw;
      return false;
    }
    for (;;) {
      try {
        swap();
        remove_unlogged_metadata(*base_, *staged_);
        return true;
      } catch (const io::DiskFull&) {
        if (!free_some_ || !free_some_()) throw;
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::kConflict) throw;
        return false;
      }
    }
  }

  void swap() {
    TableMetadata next = staged_->metadata();
    stamp(next, base_ ? &base_->metadata() : nullptr);
    // From here on nothing may be removed, unless the catalog is sure that it has refused.
    is_open_ = false;
    try {
      staged_ = version_of_table(
          staged_->catalog()->commit(staged_->name(), base_ ? &base_->version() : nullptr, std::move(next)));
    } catch (const Error& error) {
      is_open_ = error.kind() != ErrorKind::kCommitUnknown;
      throw;
    }
  }

  TablePtr seen_;  // where the transaction began; null for a new table
  TablePtr base_;  // what the steps were last run on
  TablePtr staged_;
  std::vector<Step> steps_;
  std::vector<prune::Predicate> reads_;
  std::function<bool()> free_some_;
  Locations added_;  // data files, delete files and their manifests
  Locations adopted_;
  Locations of_this_attempt_;
  bool has_changes_;
  bool is_new_;
  bool is_open_ = true;
};

Transaction::Transaction(TablePtr base) {
  check_changeable(*base);
  state_ = std::make_unique<State>(std::move(base), false);
}

Transaction::Transaction(std::unique_ptr<State> state) : state_(std::move(state)) {}
Transaction::Transaction(Transaction&& other) noexcept = default;
Transaction& Transaction::operator=(Transaction&& other) noexcept = default;
Transaction::~Transaction() = default;

Transaction Transaction::create(const CatalogPtr& catalog, const TableName& name,
                                const TableDefinition& definition, bool or_replace) {
  if (const TablePtr existing = find_table(catalog, name)) {
    // Callers have looked first, so another writer has just created it.
    if (!or_replace) fail(ErrorKind::kConflict, "The table {} already exists", existing->name().to_string());
    if (!definition.location.empty() &&
        io::canonical(definition.location) != io::canonical(existing->metadata().location))
      fail(ErrorKind::kUnsupported, "Replacing the table {} cannot move it. Drop it first", name.table);
    Transaction transaction(existing);
    transaction.state_->stage_structure([definition](TableMetadata& table) {
      std::erase_if(table.properties, [](const auto& entry) { return !outlives_replacement(entry.first); });
      put_properties(table, definition.properties);
      define_columns(table, definition);
    });
    // With no parent, the new rows' history begins here, and so does their state.
    transaction.state_->stage([additions = Additions()](Draft& draft) {
      if (!std::exchange(draft.next.current_snapshot_id, std::nullopt)) return false;
      add_snapshot(draft, additions, {}, "overwrite", {});
      return true;
    });
    return transaction;
  }

  TableMetadata metadata{.table_uuid = random_uuid()};
  if (!definition.location.empty()) metadata.location = io::canonical(definition.location);
  // Upkeep takes all files in a table's folder for the table's.
  if (!definition.location.empty() && !catalog->storage()->list(metadata.location).empty())
    fail(ErrorKind::kInvalidInput, "Cannot create a table in {}: the folder is not empty",
         definition.location);
  put_properties(metadata, definition.properties);
  define_columns(metadata, definition);
  auto table = std::make_shared<const Table>(catalog, name, catalog->stage_table(name, std::move(metadata)),
                                             catalog->storage());
  check_changeable(*table);
  return Transaction(std::make_unique<State>(std::move(table), true));
}

const TablePtr& Transaction::table() const { return state_->table(); }
bool Transaction::has_changes() const { return state_->has_changes(); }

void Transaction::append(std::vector<DataFile> files, Properties summary) {
  state_->stage_files(FileChange::Kind::kAppend, {.added = std::move(files)}, std::move(summary));
}

void Transaction::adopt(std::vector<DataFile> files, Properties summary) {
  const Ownership ownership(table()->metadata());
  Speller speller;
  for (const DataFile& file : files) {
    if (ownership.is_own(speller.spell(file.path))) {
      fail(ErrorKind::kInvalidInput, "Cannot adopt {}: upkeep would take it for one of the table's own files",
           file.path);
    }
  }
  state_->stage_files(FileChange::Kind::kAppend, {.added = std::move(files)}, std::move(summary), true);
}

void Transaction::overwrite(std::vector<DataFile> files, Properties summary) {
  state_->stage_files(FileChange::Kind::kOverwrite, {.added = std::move(files)}, std::move(summary));
}

void Transaction::replace_partitions(std::vector<DataFile> files, Properties summary) {
  state_->stage_files(FileChange::Kind::kReplacePartitions, {.added = std::move(files)}, std::move(summary));
}

void Transaction::change_rows(FileChanges changes, Properties summary) {
  state_->stage_files(FileChange::Kind::kChangeRows, std::move(changes), std::move(summary));
}

void Transaction::replace(FileChanges changes, Properties summary) {
  state_->stage_files(FileChange::Kind::kRewrite, std::move(changes), std::move(summary));
}

void Transaction::depends_on(prune::Predicate filter) { state_->depends_on(std::move(filter)); }

void Transaction::require(std::function<void(const Table&)> precondition) {
  state_->stage([precondition = std::move(precondition)](Draft& draft) {
    precondition(draft.before);
    return false;
  });
}

void Transaction::set_properties(Properties values, std::vector<std::string> removed) {
  update_metadata([values = std::move(values), removed = std::move(removed)](TableMetadata& table) {
    for (const std::string& key : removed) table.properties.erase(key);
    put_properties(table, values);
  });
}

void Transaction::update_metadata(std::function<void(TableMetadata&)> edit) {
  state_->stage([edit = std::move(edit)](Draft& draft) {
    edit(draft.next);
    return true;
  });
}

void Transaction::change_schema(SchemaChange change) {
  state_->stage_structure(
      [change = std::move(change)](TableMetadata& next) { table::change_schema(next, change); });
}

void Transaction::set_partitioning(std::vector<PartitionTerm> terms) {
  state_->stage_structure(
      [terms = std::move(terms)](TableMetadata& next) { table::set_partitioning(next, terms); });
}

void Transaction::set_sort_order(std::vector<SortTerm> terms) {
  state_->stage_structure(
      [terms = std::move(terms)](TableMetadata& next) { table::set_sort_order(next, terms); });
}

void Transaction::rollback_to(int64_t snapshot_id) {
  const TablePtr seen = table();
  const iceberg::Schema written = seen->metadata().schema_of(seen->snapshot(snapshot_id));
  if (const auto why = why_rows_do_not_fit(written, seen->schema()))
    fail(ErrorKind::kInvalidInput, "Cannot roll back to snapshot {}: a later change {}", snapshot_id, *why);
  state_->stage([snapshot_id, written, current = seen->metadata().current_snapshot_id](Draft& draft) {
    if (draft.next.current_snapshot_id != current)
      fail_conflict(draft.before, "has committed since the rollback began");
    // On a full disk, expiry removes a snapshot's files before it can commit.
    const iceberg::Snapshot* target = draft.next.find_snapshot(snapshot_id);
    if (target == nullptr ||
        (!target->manifest_list.empty() && !draft.before.storage()->exists(target->manifest_list)))
      fail_conflict(draft.before, "has expired that snapshot");
    if (const auto why = why_rows_do_not_fit(written, draft.next.schema()))
      fail_conflict(draft.before, "has " + *why);
    set_current_snapshot(draft.next, snapshot_id);
    return current != snapshot_id;
  });
}

void Transaction::on_full_disk(std::function<bool()> free_some) {
  state_->on_full_disk(std::move(free_some));
}

TablePtr Transaction::commit() { return state_->commit(); }
void Transaction::abort() noexcept { state_->abort(); }

}  // namespace skipstone::table
