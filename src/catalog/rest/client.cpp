#include "catalog/rest/client.h"

#include <arrow/util/base64.h>

#include "base/jitter.h"
#include "base/text.h"
#include "io/location.h"

namespace skipstone::catalog {
namespace {

using io::first_property;
using std::chrono::milliseconds;

constexpr int kRetries = 6;
constexpr int kRetriesIfUnreachable = 2;
constexpr milliseconds kFirstWait(100);
constexpr milliseconds kLongestWait(10000);

std::string form_of(const io::Properties& fields) {
  std::string form;
  for (const auto& [name, value] : fields) {
    if (!value.empty()) form += fmt::format("{}{}={}", form.empty() ? "" : "&", name, url_escaped(value));
  }
  return form;
}

// Without a user and password, or a query.
std::string shown_address(std::string uri) {
  const size_t host = uri.find("://") + 3;
  if (const size_t at = uri.rfind('@'); at != std::string::npos && at >= host) uri.erase(host, at + 1 - host);
  return uri.substr(0, uri.find('?'));
}

// The words of an Iceberg, OAuth2 or AWS error, or else the start of whatever came.
std::string cause_of(const HttpResponse& response) {
  try {
    const Json body = iceberg::parse_json(response.body);
    for (const char* path : {"/error/message", "/error_description", "/error", "/message", "/Message"}) {
      const Json::json_pointer pointer(path);
      if (body.contains(pointer) && body[pointer].is_string()) return body[pointer];
    }
  } catch (const std::exception&) {
    return response.body;
  }
  return response.body;
}

milliseconds wait_before_retry(const HttpResponse& response, int retries) {
  const int64_t asked = std::clamp<int64_t>(std::strtoll(response.retry_after.c_str(), nullptr, 10), 0, 3600);
  return std::min(kLongestWait,
                  milliseconds(std::max(1000 * asked, jittered(kFirstWait.count() << retries))));
}

}  // namespace

io::Properties string_map(const Json* object) {
  io::Properties properties;
  if (object == nullptr) return properties;
  for (const auto& [key, value] : object->items()) {
    if (!value.is_null()) properties[key] = value.is_string() ? value.get<std::string>() : value.dump();
  }
  return properties;
}

RestClient::RestClient(io::Properties properties)
    : properties_(std::move(properties)), address_(shown_address(properties_["uri"])), http_(properties_) {
  if (!address_.starts_with("http://") && !address_.starts_with("https://"))
    fail(ErrorKind::kInvalidInput, "The uri of a REST catalog must start with http:// or https://");
  const std::string method = first_property(properties_, {"auth.type"});
  if (method == "basic") {
    secrets_["basic token"] = arrow::util::base64_encode(properties_["auth.basic.username"] + ":" +
                                                         properties_["auth.basic.password"]);
    properties_["header.Authorization"] = "Basic " + secrets_["basic token"];
  } else if (method == "oauth2") {
    const auto setting = [&](std::string name) {
      const std::string written = "auth.oauth2." + name;
      std::ranges::replace(name, '_', '-');
      return first_property(properties_, {written.c_str(), ("auth.oauth2." + name).c_str()});
    };
    properties_["credential"] = setting("client_id") + ":" + setting("client_secret");
    properties_["oauth2-server-uri"] = setting("token_url");
    properties_["scope"] = setting("scope");
  } else if (!method.empty() && method != "noop") {
    fail(ErrorKind::kUnsupported, "auth.type {} is not supported, only oauth2, basic and noop", method);
  }
  properties_.try_emplace("scope", "catalog");
  token_ = first_property(properties_, {"token"});
}

const io::Properties& RestClient::properties() {
  const std::scoped_lock lock(mutex_);
  if (!is_configured_) configure();
  return properties_;
}

void RestClient::configure() {
  const std::string query = form_of({{"warehouse", first_property(properties_, {"warehouse"})}});
  const std::string doing = "get the configuration";
  const HttpResponse response =
      exchange({.url = io::join(properties_["uri"], "v1/config") + (query.empty() ? "" : "?") + query});
  if (!response.is_success()) fail_to(doing, response, false);
  const Json body = body_of(response, doing);
  iceberg::parsing("the configuration of " + address_, [&] {
    properties_.merge(string_map(iceberg::find_member(body, "defaults")));
    for (auto& [key, value] : string_map(iceberg::find_member(body, "overrides")))
      properties_[key] = std::move(value);
  });
  if (token_.empty()) token_ = first_property(properties_, {"token"});
  is_configured_ = true;
}

void RestClient::sign_in() {
  const std::string credential = first_property(properties_, {"credential"});
  const size_t colon = credential.find(':');
  std::string url = first_property(properties_, {"oauth2-server-uri"});
  if (url.empty()) url = io::join(properties_["uri"], "v1/oauth/tokens");
  const HttpResponse response = with_retries(
      {.method = "POST",
       .url = url,
       .headers = {{"Content-Type", "application/x-www-form-urlencoded"}},
       .body = form_of({{"grant_type", "client_credentials"},
                        {"client_id", colon == std::string::npos ? "" : credential.substr(0, colon)},
                        {"client_secret", credential.substr(colon + 1)},
                        {"scope", first_property(properties_, {"scope"})},
                        {"audience", first_property(properties_, {"audience"})},
                        {"resource", first_property(properties_, {"resource"})}})},
      true);
  const std::string doing = "sign in at " + shown_address(url);
  if (!response.is_success()) fail_to(doing, response, false);
  const Json body = body_of(response, doing);
  const io::Properties answer = string_map(&body);
  secrets_["issued token"] = token_ = first_property(answer, {"access_token"});
  if (token_.empty()) fail(ErrorKind::kIo, "Cannot {}: the answer holds no access_token", doing);
  constexpr int64_t kYear = int64_t{365} * 24 * 3600;
  const int64_t seconds = std::strtoll(first_property(answer, {"expires_in"}).c_str(), nullptr, 10);
  renew_token_at_ =
      std::chrono::steady_clock::now() + milliseconds(900 * (seconds > 0 ? std::min(seconds, kYear) : kYear));
}

void RestClient::authorize(HttpRequest& request) {
  if (!first_property(properties_, {"credential"}).empty() &&
      (token_.empty() || std::chrono::steady_clock::now() >= renew_token_at_))
    sign_in();
  for (const auto& [key, value] : properties_) {
    if (!key.starts_with("header.")) continue;
    request.headers.try_emplace(
        equals_ignoring_case(key, "header.authorization") ? "Authorization" : key.substr(7), value);
  }
  if (!token_.empty()) request.headers.try_emplace("Authorization", "Bearer " + token_);
  if (std::ranges::none_of(request.headers, [](const auto& header) {
        return equals_ignoring_case(header.first, "X-Iceberg-Access-Delegation");
      }))
    request.headers["X-Iceberg-Access-Delegation"] = "vended-credentials";
  if (!io::is_switched_on(properties_, "rest.sigv4-enabled")) return;

  if (!identity_) identity_ = io::aws_identity(properties_);
  AwsSignature signature{identity_(), first_property(properties_, {"rest.signing-region"}),
                         first_property(properties_, {"rest.signing-name"})};
  if (signature.identity.access_key.empty())
    fail(ErrorKind::kRefused, "Cannot sign requests to {}: no AWS credentials were found", address_);
  if (signature.region.empty()) signature.region = io::aws_region(properties_);
  if (signature.service.empty()) signature.service = "execute-api";
  secrets_["signing token"] = signature.identity.session_token;
  request.signature = std::move(signature);
}

HttpResponse RestClient::with_retries(const HttpRequest& request, bool is_repeatable) {
  for (int retries = 0;; ++retries) {
    HttpResponse response = http_.send(request);
    const bool is_passing =
        response.status == 429 || !response.was_sent ||
        (is_repeatable && leaves_doubt(response) && response.status != 500 && response.status != 501);
    if (!is_passing || retries >= (response.status == 0 ? kRetriesIfUnreachable : kRetries)) return response;
    std::this_thread::sleep_for(wait_before_retry(response, retries));
  }
}

HttpResponse RestClient::exchange(HttpRequest request) {
  const HttpRequest plain = request;
  authorize(request);
  HttpResponse response = with_retries(request, request.method == "GET");
  const bool has_expired = response.status == 401 || response.status == 419;
  if (!has_expired || first_property(properties_, {"credential"}).empty()) return response;
  token_.clear();
  authorize(request = plain);
  return with_retries(request, request.method == "GET");
}

HttpResponse RestClient::send(const RestRequest& request) {
  const std::scoped_lock lock(mutex_);
  const std::string prefix = first_property(properties(), {"prefix"});
  HttpRequest sent{.method = request.method,
                   .url = io::join(io::join(io::join(properties_["uri"], "v1"), prefix), request.path),
                   .headers = request.headers};
  if (!request.body.is_null()) {
    sent.body = iceberg::dump_json(request.body);
    sent.headers["Content-Type"] = "application/json";
  }
  if (const auto own = request.headers.find("Authorization"); own != request.headers.end())
    secrets_["table token"] = own->second;
  return exchange(std::move(sent));
}

Json RestClient::body_of(const HttpResponse& response, std::string_view doing) const {
  try {
    return response.body.empty() ? Json() : iceberg::parse_json(response.body);
  } catch (const std::exception&) {
    // The parser would quote the text, which may hold credentials.
    fail(ErrorKind::kIo, "Cannot {}: the answer from {} is not JSON. Is that an Iceberg REST catalog?", doing,
         address_);
  }
}

bool RestClient::leaves_doubt(const HttpResponse& response) {
  return response.was_sent && (response.status == 0 || response.status == 408 || response.status >= 500);
}

void RestClient::fail_to(std::string_view doing, const HttpResponse& response, bool changes) {
  const std::scoped_lock lock(mutex_);
  std::string cause = io::hide_secrets(io::hide_secrets(cause_of(response), properties_), secrets_);
  constexpr size_t kLongestCause = 500;
  cause.resize(std::min(cause.size(), kLongestCause));
  // It becomes one line of valid text, whatever the server sent.
  std::ranges::replace_if(cause, [](unsigned char c) { return c < ' '; }, ' ');
  cause = Json::parse(Json(cause).dump(-1, ' ', false, Json::error_handler_t::replace));

  const long status = response.status;
  const bool is_refused = status == 401 || status == 403 || status == 419;
  const std::string what =
      status == 0  ? fmt::format("no answer from the catalog at {}", address_)
      : is_refused ? fmt::format("the catalog at {} refused access with status {}", address_, status)
                   : fmt::format("the catalog at {} answered with status {}", address_, status);
  if (changes && leaves_doubt(response)) {
    fail(ErrorKind::kCommitUnknown, "The request to {} may or may not have taken effect: {} ({})", doing,
         what, cause);
  }
  const ErrorKind kind = is_refused                           ? ErrorKind::kRefused
                         : status == 404                      ? ErrorKind::kNotFound
                         : status == 406                      ? ErrorKind::kUnsupported
                         : status / 100 == 4 && status != 429 ? ErrorKind::kInvalidInput
                                                              : ErrorKind::kIo;
  fail(kind, "Cannot {}: {}{}", doing, what, cause.empty() ? "" : fmt::format(" ({})", cause));
}

}  // namespace skipstone::catalog
