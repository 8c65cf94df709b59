// Keeping the password of a source's URL out of what is shown or saved, when the URL is in other text.
#pragma once

#include <string>
#include <string_view>

namespace skipstone::dialect {

// `text` with *** for each password of a URL in `input`, a statement or an argument.
std::string hide_passwords(std::string text, std::string_view input);

// No excerpt of such a statement may be shown, since it could start within the password.
bool has_password(std::string_view input);

}  // namespace skipstone::dialect
