// The files that a load's paths name, each made a local file that is neither compressed nor in another
// encoding than UTF-8.
#pragma once

#include <string>
#include <vector>

#include "base/resources.h"
#include "ingest/hive_path.h"
#include "ingest/scratch_folder.h"
#include "ingest/text/text_file.h"
#include "io/storage.h"

namespace skipstone::ingest {

struct SourceFile : InputFile {
  std::vector<FolderKey> folder_keys;
};

// Paths are files, folders and patterns; "-" is standard input. Pipes and objects are copied to the scratch
// folder. Hidden files that are left out are added to `notes`.
std::vector<SourceFile> find_files(const std::vector<std::string>& paths, io::Storage& storage,
                                   const Resources& resources, ScratchFolder& scratch,
                                   std::vector<std::string>& notes);

// Points each file that needs it to an unpacked copy.
void unpack_files(std::vector<SourceFile>& files, const std::string& encoding, const Resources& resources,
                  ScratchFolder& scratch);

}  // namespace skipstone::ingest
