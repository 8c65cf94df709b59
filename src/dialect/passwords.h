// Keeping the password of a source's URL out of what is shown or saved, when the URL is in other text.
#pragma once

#include <string>
#include <string_view>

namespace skipstone::ingest {

// `text` with *** for each password of a URL in `input`, a statement or an argument. If there is one, an
// excerpt of the statement ("LINE 1: ...") is left out too, since it may start within the password.
std::string hide_passwords(std::string text, std::string_view input);

}  // namespace skipstone::ingest
