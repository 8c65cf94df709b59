// Where and how to log in to MySQL: the option files, and over them the URL.
//
// TLS is settled first. A server that offers less than the user asked for gets neither the user's name nor
// anything made from the password.
#pragma once

#include <mariadb/mysql.h>

#include <memory>
#include <string>

#include "ingest/fetch/mysql_options.h"

namespace skipstone::ingest {

using MySqlHandle = std::unique_ptr<MYSQL, decltype(&mysql_close)>;

class MySqlLogin {
 public:
  // Each asks for all that the one before it does.
  enum class TlsMode { kDisabled, kPreferred, kRequired, kVerifyCa, kVerifyIdentity };

  explicit MySqlLogin(const std::string& url);

  const std::string& database() const { return database_; }  // as the URL names it
  MySqlHandle connect() const;

 private:
  const char* option(const std::string& name) const;  // null if it is absent or empty
  TlsMode choose_tls_mode() const;
  void set_up_tls(MYSQL* handle) const;

  MySqlOptions options_;
  std::string database_;
  TlsMode tls_mode_;
};

}  // namespace skipstone::ingest
