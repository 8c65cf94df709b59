#include "session/session.h"

#include <duckdb/main/http/http_util.hpp>
#include <duckdb/main/valid_checker.hpp>
#include <duckdb/parser/statement/load_statement.hpp>
#include <duckdb/parser/statement/transaction_statement.hpp>
#include <duckdb/transaction/meta_transaction.hpp>

#include "advisor/layout_choice.h"
#include "base/text.h"
#include "dialect/lexer.h"
#include "ingest/fetch/passwords.h"
#include "session/parameters.h"
#include "session/result_rows.h"
#include "sql/catalog/target.h"
#include "sql/catalog/warehouse_catalog.h"
#include "sql/convert/errors.h"
#include "sql/functions/functions.h"
#include "sql/functions/statistics.h"
#include "table/table.h"

namespace skipstone::sql {
namespace {

using Statements = duckdb::vector<duckdb::unique_ptr<duckdb::SQLStatement>>;

constexpr const char* kNoExtensions =
    "Skipstone installs no DuckDB extensions. It has parquet, json and icu built in";

// DuckDB uses HTTP only to download extensions, whichever statement or setting leads there.
class NoDownloads : public duckdb::HTTPUtil {
 public:
  duckdb::unique_ptr<duckdb::HTTPResponse> SendRequest(
      duckdb::BaseRequest& /*request*/, duckdb::unique_ptr<duckdb::HTTPClient>& /*client*/) override {
    throw duckdb::NotImplementedException(kNoExtensions);
  }
};

duckdb::DuckDB open_database(const duckdb::shared_ptr<Environment>& environment) {
  const Options& options = environment->options();
  duckdb::DBConfig config;
  config.SetOptionByName("autoinstall_known_extensions", false);
  config.SetOptionByName("autoload_known_extensions", false);
  config.SetOptionByName("lambda_syntax", "ENABLE_SINGLE_ARROW");
  config.SetOptionByName("error_on_division_by_zero", false);
  config.SetOptionByName("default_transaction_invalidation_policy", "SYNTACTIC_ERRORS_DO_NOT_INVALIDATE");
  if (options.threads > 0) config.options.maximum_threads = options.threads;
  if (options.memory_limit > 0) config.options.maximum_memory = options.memory_limit;
  // DuckDB makes this folder when it first spills, and removes it when it closes.
  config.options.temporary_directory =
      std::filesystem::path(options.temp_dir) / ("skipstone-" + random_uuid());
  use_warehouse(config, environment);
  duckdb::DuckDB database(std::string(kDatabaseName), &config);
  database.instance->config.SetHTTPUtil(duckdb::make_shared_ptr<NoDownloads>());
  return database;
}

bool is_commit(const duckdb::SQLStatement& statement) {
  return statement.type == duckdb::StatementType::TRANSACTION_STATEMENT &&
         statement.Cast<duckdb::TransactionStatement>().info->type == duckdb::TransactionType::COMMIT;
}

bool is_install(const duckdb::SQLStatement& statement) {
  if (statement.type == duckdb::StatementType::UPDATE_EXTENSIONS_STATEMENT) return true;
  return statement.type == duckdb::StatementType::LOAD_STATEMENT &&
         statement.Cast<duckdb::LoadStatement>().info->load_type != duckdb::LoadType::LOAD;
}

// While other threads hold all of a statement's tasks, DuckDB's own loop spins, and so takes a core from work
// that starts threads of its own, such as OPTIMIZE. This one sleeps for a small share of the time that it
// has already waited.
void work_until_done(duckdb::QueryResult& pending) {
  pending.Materialize();
  using Clock = std::chrono::steady_clock;
  constexpr Clock::duration kLongestSpin = std::chrono::milliseconds(2);
  constexpr Clock::duration kLongestSleep = std::chrono::milliseconds(2);
  constexpr int kWaitPerSleep = 32;
  std::optional<Clock::time_point> idle_since;
  for (auto state = pending.ExecuteTask(); !duckdb::IsTerminal(state); state = pending.ExecuteTask()) {
    if (state == duckdb::QueryResultState::NOT_READY) {
      idle_since.reset();
      continue;
    }
    if (!idle_since) idle_since = Clock::now();
    if (const Clock::duration idle = Clock::now() - *idle_since; idle < kLongestSpin) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::min(idle / kWaitPerSleep, kLongestSleep));
    }
  }
}

}  // namespace

struct Session::Engine : std::enable_shared_from_this<Engine> {
  Engine(Options options, std::shared_ptr<io::Storage> storage)
      : environment(duckdb::make_shared_ptr<Environment>(std::move(options), std::move(storage))),
        database(open_database(environment)),
        connection(database),
        context(*connection.context),
        running(RunningStatement::of(context)) {
    duckdb::ExtensionLoader loader(*database.instance, kStorageType);
    register_functions(loader);
    context.config.enable_progress_bar = environment->options().track_query_progress;
    context.config.print_progress_bar = false;
  }

  // Runs one statement's work, and gives whatever it throws the one form that users see.
  void as_statement(std::string_view text, const std::function<void()>& work) {
    struct Reset {
      Engine& engine;
      ~Reset() {
        engine.running.extras = {};
        engine.running.is_drop = false;
        engine.running.cluster = nullptr;
        engine.running.committed = nullptr;
        engine.environment->progress().begin({}, 0);
      }
    } const reset{*this};
    try {
      work();
    } catch (const Error& error) {
      throw Error(error.kind(), ingest::hide_passwords(error.what(), text));
    } catch (const std::exception& thrown) {
      duckdb::ErrorData located(thrown);
      located.AddErrorLocation(std::string(text));
      const Error error = to_error(located);
      throw Error(error.kind(), ingest::hide_passwords(error.what(), text));
    }
    if (!running.committed) return;
    if (running.changed_rows) optimize_after_write(*running.committed);
    refresh_statistics(context, running.committed);
  }

  void optimize_after_write(const table::Table& table) const {
    try {
      if (table.boolean_property("skipstone.optimize.after-write", false))
        advisor::optimize(table, {.is_after_write = true}, resources_of(context));
    } catch (const std::exception& error) {
      if (const auto& notify = environment->options().on_notice)
        notify(fmt::format("The write is committed, but the OPTIMIZE after it failed: {}", error.what()));
    }
  }

  // DuckDB makes several statements of a few, such as PIVOT.
  Statements parse(std::string_view text) {
    Statements statements;
    if (auto translated = translate_statement(context, text)) {
      running.extras = std::move(translated->extras);
      statements.push_back(std::move(translated->statement));
    } else {
      duckdb::Parser parser(context);
      parser.ParseQuery(std::string(text));
      statements = std::move(parser.statements);
    }
    for (auto& statement : statements) fit_to_target(context, running.extras, statement);
    return statements;
  }

  // DuckDB's advice would mislead in two cases: a mistyped warehouse, and an extension to install.
  [[noreturn]] void fail_to_plan(const duckdb::ErrorData& cause) const {
    const std::string& message = cause.RawMessage();
    if (message.starts_with("Table with name") && environment->catalog()->is_folder_missing()) {
      fail(ErrorKind::kNotFound, "{}: there is no warehouse at {}", message.substr(0, message.find("!\n")),
           environment->options().warehouse);
    }
    if (cause.Type() == duckdb::ExceptionType::MISSING_EXTENSION ||
        message.find("Please try installing") != std::string::npos) {
      fail(ErrorKind::kUnsupported, "{}\n{}", message.substr(0, message.find('\n')), kNoExtensions);
    }
    throw to_error(cause);
  }

  duckdb::unique_ptr<duckdb::QueryResult> execute(duckdb::unique_ptr<duckdb::SQLStatement> statement,
                                                  ParameterValues values) {
    if (is_install(*statement)) throw Error(ErrorKind::kUnsupported, kNoExtensions);
    // DuckDB would roll back, and report success.
    const bool commits_failure = is_commit(*statement) && context.transaction.HasActiveTransaction() &&
                                 duckdb::ValidChecker::IsInvalidated(context.ActiveTransaction());
    running.is_drop = statement->type == duckdb::StatementType::DROP_STATEMENT;
    auto result = context.Submit(std::move(statement), values,
                                 duckdb::QueryParameters(duckdb::ChunkFormat::BufferManaged()));
    if (result->HasError()) fail_to_plan(result->GetErrorObject());
    // DuckDB has just forgotten any interrupt that came before the statement was planned.
    if (interrupted) context.Interrupt();
    work_until_done(*result);
    if (result->HasError()) {
      // DuckDB goes on after some kinds of error, though half of the statement's changes may be staged.
      if (context.transaction.HasActiveTransaction() && result->MetadataAvailable() &&
          !result->GetStatementProperties().modified_databases.empty())
        duckdb::ValidChecker::Invalidate(context.ActiveTransaction(), "A statement failed");
      throw to_error(result->GetErrorObject());
    }
    if (commits_failure)
      fail(ErrorKind::kInvalidInput, "The transaction was rolled back, because one of its statements failed");
    return result;
  }

  Rows run(std::string_view script, const ParameterValues& parameters,
           const rewrite::Cluster* cluster = nullptr, ArrowArrayStream* stream = nullptr) {
    forget_interrupts();
    // DuckDB would take it for the end, and so run a DELETE without its WHERE.
    if (script.find('\0') != std::string_view::npos)
      fail(ErrorKind::kInvalidInput, "The SQL text holds a zero byte. Use a parameter, or chr(0)");
    const std::vector<std::string_view> statements = dialect::split_statements(script);
    if (statements.size() != 1 && !parameters.empty()) {
      fail(ErrorKind::kInvalidInput, "Parameters need a single statement, but the text has {}",
           statements.size());
    }
    duckdb::unique_ptr<duckdb::QueryResult> result;
    for (const std::string_view statement : statements) {
      as_statement(statement, [&] {
        running.cluster = cluster;
        for (auto& part : parse(statement)) {
          if (stream != nullptr) read_from_stream(*part, *stream);
          result = execute(std::move(part), parameters);
        }
      });
    }
    if (!result) result = connection.Query("");
    return std::make_unique<ResultRows>(std::shared_ptr<duckdb::ClientContext>(shared_from_this(), &context),
                                        *result);
  }

  void forget_interrupts() {
    interrupted = false;
    environment->progress().reset();
  }

  duckdb::shared_ptr<Environment> environment;
  duckdb::DuckDB database;
  duckdb::Connection connection;
  duckdb::ClientContext& context;
  RunningStatement& running;
  std::atomic<bool> interrupted = false;
};

Session::Session(Options options, std::shared_ptr<io::Storage> storage) try
    : engine_(std::make_shared<Engine>(std::move(options), std::move(storage))) {
} catch (const Error&) {
  throw;
} catch (const std::exception& error) {
  throw to_error(duckdb::ErrorData(error));
}

// Results may keep the engine alive, but not an open transaction's files.
Session::~Session() {
  if (!engine_->connection.IsAutoCommit()) engine_->connection.Query("ROLLBACK");
}

Result Session::run(std::string_view script, const std::vector<Parameter>& parameters) {
  ParameterValues values;
  engine_->as_statement({}, [&] { values = values_of(parameters); });
  return Result(engine_->run(script, values));
}

Session::Rows Session::run_with(std::string_view script, const std::vector<Argument>& arguments) {
  ParameterValues values;
  engine_->as_statement({}, [&] { values = values_of(context(), arguments); });
  return engine_->run(script, values);
}

Session::Rows Session::run_on_stream(std::string_view start, ArrowArrayStream& stream) {
  return engine_->run(fmt::format("{} {}", start, kStreamQuery), {}, nullptr, &stream);
}

Session::Rows Session::run_on_cluster(std::string_view script, const rewrite::Cluster& cluster) {
  return engine_->run(script, {}, &cluster);
}

void Session::run(const std::function<void(duckdb::ClientContext&)>& work) {
  engine_->forget_interrupts();
  engine_->as_statement(
      {}, [&] { context().RunFunctionInTransaction([&] { guarded([&] { work(context()); }); }); });
}

duckdb::ClientContext& Session::context() { return engine_->context; }

void Session::interrupt() {
  engine_->interrupted = true;
  engine_->environment->progress().cancel();
  engine_->context.Interrupt();
}

ProgressState Session::progress() const {
  Progress::State own = engine_->environment->progress().state();
  if (!own.phase.empty()) return {std::move(own.phase), own.done, own.total};
  constexpr int64_t kSteps = 1000;
  const double percent = engine_->context.GetQueryProgress().GetPercentage();
  if (percent < 0) return {};
  return {"Running", static_cast<int64_t>(percent / 100 * kSteps), kSteps};
}

}  // namespace skipstone::sql
