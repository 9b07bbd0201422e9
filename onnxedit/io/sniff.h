#ifndef ONNXEDIT_IO_SNIFF_H_
#define ONNXEDIT_IO_SNIFF_H_

#include <string>

#include "onnxedit/base/blob.h"

namespace onnxedit {

// For a file that turned out not to be what was wanted: what it is instead, and the way out.
// Empty if its first bytes do not tell.
std::string Sniff(const Blob& file);

}  // namespace onnxedit

#endif  // ONNXEDIT_IO_SNIFF_H_
