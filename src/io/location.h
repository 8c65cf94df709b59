// Locations as text. One local file has several spellings: /a/b, file:/a/b, file:///a/b and a relative path.
// One object has three: s3://, s3a:// and s3n://.
// As in Iceberg, a location is never percent-decoded.
#pragma once

#include <string>
#include <string_view>

namespace skipstone::io {

bool is_local(std::string_view location);
bool is_s3(std::string_view location);
// Without its scheme. Any other scheme than file: is refused by name.
std::string local_path(std::string_view location);

// One spelling for all that name a file: absolute, with links resolved and no trailing slash. Costs system
// calls. The file need not exist.
std::string canonical(std::string_view location);
// Whether a location lies below a folder. Both must be spelled alike, as canonical() does.
bool is_inside(std::string_view location, std::string_view folder);

std::string join(std::string_view folder, std::string_view name);
std::string_view parent_of(std::string_view location);  // empty when it has no folder
std::string_view file_name_of(std::string_view location);

}  // namespace skipstone::io
