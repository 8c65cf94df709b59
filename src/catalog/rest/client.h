// Requests to a REST catalog: its configuration, signing in, and retries. Thread-safe.
//
// A request is repeated only if that cannot apply it twice. No message holds a secret.
#pragma once

#include <chrono>
#include <mutex>

#include "catalog/rest/http.h"
#include "iceberg/encoding/json.h"

namespace skipstone::catalog {

using iceberg::Json;

struct RestRequest {
  std::string method = "GET";
  std::string path;  // escaped; after /v1/ and the prefix
  Json body;
  io::Properties headers;
};

class RestClient {
 public:
  explicit RestClient(io::Properties properties);

  const std::string& address() const { return address_; }  // for messages
  // The user's, between the server's defaults and overrides.
  const io::Properties& properties();

  // Whatever the status.
  HttpResponse send(const RestRequest& request);
  // Null if it is empty. `doing` completes "Cannot ...".
  Json body_of(const HttpResponse& response, std::string_view doing) const;
  [[noreturn]] void fail_to(std::string_view doing, const HttpResponse& response, bool changes);

  // Whether a change that got this response may have been applied all the same.
  static bool leaves_doubt(const HttpResponse& response);

 private:
  void configure();
  void sign_in();
  void authorize(HttpRequest& request);
  HttpResponse exchange(HttpRequest request);
  HttpResponse with_retries(const HttpRequest& request, bool is_repeatable);

  std::recursive_mutex mutex_;
  io::Properties properties_;
  std::string address_;
  Http http_;
  bool is_configured_ = false;
  std::string token_;
  std::chrono::steady_clock::time_point renew_token_at_ = std::chrono::steady_clock::time_point::max();
  std::function<io::AwsIdentity()> identity_;
  io::Properties secrets_;  // those that are not among the properties
};

// An object of strings. Null gives none.
io::Properties string_map(const Json* object);

}  // namespace skipstone::catalog
