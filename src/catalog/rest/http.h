// One HTTP exchange with a catalog or its token server. Redirects are not followed, so that credentials go
// only where the user said. Used by one thread at a time.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "io/properties.h"
#include "io/s3/client.h"

namespace skipstone::catalog {

struct AwsSignature {
  io::AwsIdentity identity;
  std::string region;
  std::string service;
};

struct HttpRequest {
  std::string method = "GET";
  std::string url;
  io::Properties headers;
  std::string body;
  std::optional<AwsSignature> signature;
};

struct HttpResponse {
  long status = 0;       // 0 when no whole answer came
  bool was_sent = true;  // false only if the server cannot have seen the request
  std::string body;      // without a status, the cause
  std::string etag;
  std::string retry_after;

  bool is_success() const { return status / 100 == 2; }
};

class Http {
 public:
  // Takes the ssl.* properties.
  explicit Http(const io::Properties& properties);
  ~Http();

  // Sends anything but a GET at most once.
  HttpResponse send(const HttpRequest& request);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// As one segment of a path, or one value of a query or form.
std::string url_escaped(std::string_view text);

}  // namespace skipstone::catalog
