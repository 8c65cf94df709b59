#include "ingest/fetch/mysql_login.h"

#include <arrow/util/uri.h>
#include <dlfcn.h>
#include <mariadb/errmsg.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <array>
#include <charconv>
#include <filesystem>

#include "base/error.h"
#include "base/text.h"

namespace skipstone::ingest {
namespace {

using TlsMode = MySqlLogin::TlsMode;

// The options that go to the library as they are.
constexpr std::array<std::pair<const char*, mysql_option>, 6> kPlainOptions = {
    {{"bind-address", MYSQL_OPT_BIND},
     {"default-auth", MYSQL_DEFAULT_AUTH},
     {"init-command", MYSQL_INIT_COMMAND},
     {"plugin-dir", MYSQL_PLUGIN_DIR},
     {"server-public-key", MYSQL_SERVER_PUBLIC_KEY},
     {"server-public-key-path", MYSQL_SERVER_PUBLIC_KEY}}};
constexpr std::array<std::pair<const char*, mysql_option>, 9> kTlsOptions = {
    {{"ssl-ca", MYSQL_OPT_SSL_CA},
     {"ssl-capath", MYSQL_OPT_SSL_CAPATH},
     {"ssl-cert", MYSQL_OPT_SSL_CERT},
     {"ssl-key", MYSQL_OPT_SSL_KEY},
     {"ssl-passphrase", MARIADB_OPT_TLS_PASSPHRASE},
     {"ssl-cipher", MYSQL_OPT_SSL_CIPHER},
     {"ssl-crl", MYSQL_OPT_SSL_CRL},
     {"ssl-crlpath", MYSQL_OPT_SSL_CRLPATH},
     {"tls-version", MARIADB_OPT_TLS_VERSION}}};

// The ways to log in that never send the password as it is over a plain network connection.
constexpr const char* kSafeWithoutTls =
    "mysql_native_password,caching_sha2_password,sha256_password,client_ed25519,parsec,auth_gssapi_client";

// The first members of the library's MARIADB_TLS. Its ma_tls.h includes a header that it does not install.
struct TlsConnection {
  void* data;
  void* transport;
  SSL* ssl;
};

// Why the server's certificate will not do. Null if it will.
const char* certificate_problem(const MYSQL& connection, SSL* tls, TlsMode mode) {
  if (mode < TlsMode::kVerifyCa) return nullptr;
  X509* certificate = SSL_get0_peer_certificate(tls);
  if (certificate == nullptr) return "it sent none";
  if (const long result = SSL_get_verify_result(tls); result != X509_V_OK)
    return X509_verify_cert_error_string(result);
  if (mode == TlsMode::kVerifyCa || X509_check_host(certificate, connection.host, 0, 0, nullptr) == 1 ||
      X509_check_ip_asc(certificate, connection.host, 0) == 1) {
    return nullptr;
  }
  return X509_verify_cert_error_string(X509_V_ERR_HOSTNAME_MISMATCH);
}

// The library calls this between the TLS handshake and the login, which it gives up if this returns 1. Its
// own check cannot tell VERIFY_CA from VERIFY_IDENTITY, and trusts any server on this machine.
template <TlsMode kMode>
int check_server(TlsConnection* tls, unsigned /*flags*/) {
  auto* connection = static_cast<MYSQL*>(SSL_get_app_data(tls->ssl));
  NET& net = connection->net;
  const char* problem = certificate_problem(*connection, tls->ssl, kMode);
  net.tls_verify_status = problem == nullptr ? MARIADB_TLS_VERIFY_OK : MARIADB_TLS_VERIFY_ERROR;
  net.last_errno = problem == nullptr ? 0 : CR_SSL_CONNECTION_ERROR;
  if (problem != nullptr) {
    std::snprintf(net.last_error, sizeof net.last_error, "the server's TLS certificate is refused: %s",
                  problem);
    return 1;
  }
  mysql_options(connection, MARIADB_OPT_RESTRICTED_AUTH, nullptr);
  return 0;
}

unsigned number_in(const char* text, std::string_view name) {
  if (text == nullptr) return 0;
  const std::string_view digits = text;
  unsigned number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
  if (error != std::errc() || end != digits.end())
    fail(ErrorKind::kInvalidInput, "The {} in MySQL's option file is not a number", name);
  return number;
}

}  // namespace

MySqlLogin::MySqlLogin(const std::string& url) : options_(read_mysql_option_files()) {
  // The parser's own messages would repeat the URL.
  const arrow::Result<arrow::util::Uri> uri = arrow::util::Uri::FromString(url);
  if (!uri.ok() || !uri->query_items().ok()) {
    fail(ErrorKind::kInvalidInput,
         "The source's URL is not of the form mysql://user:password@host:port/database. Percent-encode the "
         "password");
  }
  const std::string path = arrow::util::UriUnescape(uri->path());
  database_ = path.empty() ? "" : path.substr(1);
  const MySqlOptions parts = {{"host", uri->host()},
                              {"port", uri->port_text()},
                              {"user", uri->username()},
                              {"password", uri->password()},
                              {"database", database_}};
  for (const auto& [name, value] : parts) {
    if (!value.empty()) options_[name] = value;
  }
  for (const auto& [name, value] : uri->query_items().ValueOrDie()) {
    if (name != "socket" && name != "ssl-mode" && name != "ssl-ca")
      fail(ErrorKind::kInvalidInput, "A mysql URL's options are socket, ssl-mode and ssl-ca");
    options_[name] = value;
  }
  tls_mode_ = choose_tls_mode();
}

const char* MySqlLogin::option(const std::string& name) const {
  const auto found = options_.find(name);
  return found == options_.end() || found->second.empty() ? nullptr : found->second.c_str();
}

TlsMode MySqlLogin::choose_tls_mode() const {
  static const std::map<std::string, TlsMode> kModes = {{"disabled", TlsMode::kDisabled},
                                                        {"preferred", TlsMode::kPreferred},
                                                        {"required", TlsMode::kRequired},
                                                        {"verify_ca", TlsMode::kVerifyCa},
                                                        {"verify_identity", TlsMode::kVerifyIdentity}};
  const auto is_on = [&](const std::string& name) {
    if (!options_.contains(name)) return false;
    const std::string value = to_lower(options_.at(name));
    return value != "0" && value != "off" && value != "false";
  };
  // MariaDB has no ssl-mode, and asks for the same in these words.
  TlsMode mode = is_on("ssl-verify-server-cert")        ? TlsMode::kVerifyIdentity
                 : is_on("ssl") || is_on("ssl-enforce") ? TlsMode::kRequired
                                                        : TlsMode::kPreferred;
  if (options_.contains("ssl-mode")) {
    const auto named = kModes.find(to_lower(options_.at("ssl-mode")));
    if (named == kModes.end()) {
      fail(ErrorKind::kInvalidInput,
           "ssl-mode, in the URL or in MySQL's option file, is DISABLED, PREFERRED, REQUIRED, VERIFY_CA or "
           "VERIFY_IDENTITY");
    }
    mode = named->second;
  }
  if (mode == TlsMode::kDisabled) return mode;
  if (option("ssl-fp") != nullptr || option("ssl-fplist") != nullptr) {
    fail(ErrorKind::kUnsupported,
         "MySQL's option file pins the server's fingerprint, which Skipstone does not check. Use ssl-ca");
  }
  if (option("ssl-ca") != nullptr || option("ssl-capath") != nullptr)
    return std::max(mode, TlsMode::kVerifyCa);
  // Anyone can get some certificate from a public CA.
  if (mode == TlsMode::kVerifyCa) fail(ErrorKind::kInvalidInput, "ssl-mode=VERIFY_CA needs an ssl-ca");
  return mode;
}

void MySqlLogin::set_up_tls(MYSQL* handle) const {
  const my_bool encrypts = tls_mode_ != TlsMode::kDisabled ? 1 : 0;
  // Only with this does the library refuse a server that offers no TLS. What is verified is up to the
  // callback.
  const my_bool insists = tls_mode_ >= TlsMode::kRequired ? 1 : 0;
  mysql_options(handle, MYSQL_OPT_SSL_ENFORCE, &encrypts);
  mysql_options(handle, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &insists);
  if (tls_mode_ == TlsMode::kDisabled) return;
  for (const auto& [name, code] : kTlsOptions) {
    if (option(name) != nullptr) mysql_options(handle, code, option(name));
  }
  auto* const check = tls_mode_ == TlsMode::kVerifyIdentity ? check_server<TlsMode::kVerifyIdentity>
                      : tls_mode_ == TlsMode::kVerifyCa     ? check_server<TlsMode::kVerifyCa>
                                                            : check_server<TlsMode::kRequired>;
  mysql_options(handle, MARIADB_OPT_TLS_VERIFICATION_CALLBACK, reinterpret_cast<void*>(check));
  // The callback lifts this once there is TLS.
  if (tls_mode_ == TlsMode::kPreferred) mysql_options(handle, MARIADB_OPT_RESTRICTED_AUTH, kSafeWithoutTls);
}

MySqlHandle MySqlLogin::connect() const {
  MySqlHandle connection(mysql_init(nullptr), mysql_close);
  MYSQL* handle = connection.get();
  // The library's own idea of this folder is where it was built, which a package has left.
  if (Dl_info library; ::dladdr(reinterpret_cast<void*>(&mysql_init), &library) != 0) {
    mysql_options(handle, MYSQL_PLUGIN_DIR,
                  (std::filesystem::canonical(library.dli_fname).parent_path() / "plugin").c_str());
  }
  for (const auto& [name, code] : kPlainOptions) {
    if (option(name) != nullptr) mysql_options(handle, code, option(name));
  }
  const unsigned no_local_files = 0;
  const unsigned timeout = number_in(option("connect-timeout"), "connect-timeout");
  mysql_options(handle, MYSQL_OPT_LOCAL_INFILE, &no_local_files);
  mysql_options(handle, MYSQL_OPT_CONNECT_TIMEOUT, &timeout);
  set_up_tls(handle);
  if (mysql_real_connect(handle, option("host"), option("user"), option("password"), option("database"),
                         number_in(option("port"), "port"), option("socket"), 0) != nullptr &&
      mysql_set_character_set(handle, "utf8mb4") == 0) {
    return connection;
  }
  if (mysql_errno(handle) == CR_PLUGIN_NOT_ALLOWED && tls_mode_ == TlsMode::kPreferred) {
    fail(ErrorKind::kIo,
         "MySQL: the server asks for the password in clear, before any TLS. Give ssl-mode=REQUIRED, or "
         "ssl-mode=DISABLED to send it so");
  }
  fail(ErrorKind::kIo, "MySQL: {}", mysql_error(handle));
}

}  // namespace skipstone::ingest
