#include "catalog/rest/http.h"

#include <arrow/util/uri.h>
#include <cpr/cpr.h>
#include <curl/curl.h>

#include "base/error.h"
#include "iceberg/metadata/table_metadata.h"

namespace skipstone::catalog {
namespace {

constexpr auto kConnectTimeout = std::chrono::milliseconds(10000);
constexpr long kLongestSilenceSeconds = 60;

cpr::Header checked_headers(const io::Properties& headers) {
  constexpr std::string_view kBreaks("\r\n\0", 3);
  for (const auto& [name, value] : headers) {
    if (name.find_first_of(kBreaks) != std::string::npos ||
        value.find_first_of(kBreaks) != std::string::npos) {
      fail(ErrorKind::kInvalidInput, "The value for the HTTP header {} holds a line break",
           name.substr(0, name.find_first_of(kBreaks)));
    }
  }
  return {headers.begin(), headers.end()};
}

}  // namespace

struct Http::State {
  std::string authorities;
  std::string certificate;
  std::string key;
  cpr::ConnectionPool connections;
};

Http::Http(const io::Properties& properties)
    : state_(new State{io::first_property(properties, {"ssl.cabundle"}),
                       io::first_property(properties, {"ssl.client.cert"}),
                       io::first_property(properties, {"ssl.client.key"})}) {
  if (state_->authorities.empty()) state_->authorities = io::trusted_certificates();
}

Http::~Http() = default;

HttpResponse Http::send(const HttpRequest& request) {
  cpr::Session session;
  CURL* curl = session.GetCurlHolder()->handle;
  const auto set_unless_empty = [&](CURLoption option, const std::string& value) {
    if (!value.empty()) curl_easy_setopt(curl, option, value.c_str());
  };
  session.SetUrl(request.url);
  session.SetUserAgent("Skipstone/" SKIPSTONE_VERSION);
  session.SetRedirect(cpr::Redirect(false));
  session.SetConnectTimeout(kConnectTimeout);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, kLongestSilenceSeconds);
  curl_easy_setopt(curl, CURLOPT_MAXFILESIZE_LARGE, curl_off_t{iceberg::kMaxMetadataBytes});
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  set_unless_empty(CURLOPT_CAINFO, state_->authorities);
  set_unless_empty(CURLOPT_SSLCERT, state_->certificate);
  set_unless_empty(CURLOPT_SSLKEY, state_->key);
  // libcurl sends a request again if a kept connection dies before the answer, which could commit twice.
  if (request.method == "GET") session.SetConnectionPool(state_->connections);

  io::Properties headers = request.headers;
  if (const auto& signature = request.signature) {
    set_unless_empty(CURLOPT_AWS_SIGV4, fmt::format("aws:amz:{}:{}", signature->region, signature->service));
    set_unless_empty(CURLOPT_USERNAME, signature->identity.access_key);
    set_unless_empty(CURLOPT_PASSWORD, signature->identity.secret_key);
    if (!signature->identity.session_token.empty())
      headers["X-Amz-Security-Token"] = signature->identity.session_token;
    if (auto bearer = headers.extract("Authorization")) headers["Original-Authorization"] = bearer.mapped();
  }
  session.SetHeader(checked_headers(headers));
  if (request.method == "POST") session.SetBody(cpr::Body(request.body));
  cpr::Response response = request.method == "POST"     ? session.Post()
                           : request.method == "DELETE" ? session.Delete()
                                                        : session.Get();
  if (!response.error) {
    return {response.status_code, true, std::move(response.text), response.header["ETag"],
            response.header["Retry-After"]};
  }
  using enum cpr::ErrorCode;
  const auto before_sending = {URL_MALFORMAT,   COULDNT_RESOLVE_PROXY,    COULDNT_RESOLVE_HOST,
                               COULDNT_CONNECT, SSL_CONNECT_ERROR,        SSL_CACERT_BADFILE,
                               SSL_CERTPROBLEM, PEER_FAILED_VERIFICATION, UNSUPPORTED_PROTOCOL};
  return {.was_sent = std::ranges::count(before_sending, response.error.code) == 0,
          .body = response.error.message};
}

std::string url_escaped(std::string_view text) { return arrow::util::UriEscape(text); }

}  // namespace skipstone::catalog
